#include "launch/leases/keeper.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <climits>
#include <csignal>

#include "base/descriptors.h"
#include "base/files.h"
#include "launch/leases/board.h"
#include "process/exit_watch.h"
#include "process/orphan.h"

namespace gpufence {

// What the launch tells the keeper, in memory that they share. The record will not do, for it can be lost.
struct Keeper::Notes {
  std::atomic<bool> has_begun;
  std::atomic<size_t> length;
  std::array<char, PATH_MAX + 32> fence;  // as encode_fence gives it
};

namespace {

// Otherwise ps, and pgrep -f, would show the user's command twice.
constexpr const char* kTitle = "gpufence-lease";
constexpr int64_t kRecordCheckMs = 500;

// Whoever pauses all of a user's processes stops the keeper too. If the job is then killed, nobody else could
// make the keeper let go. So the kernel sends it SIGCONT every second. (Before glibc 2.34, timer_create is
// not in libc.)
void refuse_to_stay_stopped() {
  sigset_t resume;
  sigemptyset(&resume);
  sigaddset(&resume, SIGCONT);
  sigprocmask(SIG_UNBLOCK, &resume, nullptr);
  signal(SIGCONT, [](int /*number*/) {});  // a timer whose signal is ignored may not be set again
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGCONT;
  const itimerspec each_second{{1, 0}, {1, 0}};
  int timer = 0;
  if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
    syscall(SYS_timer_settime, timer, 0, &each_second, nullptr);
}

Result<void> outlive(const LeaseFile& lease, const Keeper::Notes& notes) {
  const std::string path = lease_path(lease.hold.mark);
  const auto content = [&] {
    return encode_lease_file(lease) + std::string(notes.fence.data(), notes.length);
  };
  for (pid_t process = lease.hold.leader.pid;;) {
    ExitWatch watch;
    // logind deletes a user's files in /dev/shm at logout, and the folder may have been full.
    for (const bool is_live = watch.add(process); is_live && !watch.wait(kRecordCheckMs);) {
      if (notes.has_begun && !exists(path)) static_cast<void>(write_record(path, content()));
    }
    const std::map<uint64_t, pid_t> live =
        TRY(find_processes({TRY(decode_lease_file(lease.hold.mark, geteuid(), content())).hold}));
    if (live.empty()) return {};
    process = live.begin()->second;
  }
}

// A keeper that fails leaves the record, as one that is killed does, and others then look for the mark.
[[noreturn]] void keep(int locks, LeaseFile lease, const Keeper::Notes& notes) noexcept {
  // Whoever reads the command's output waits for every copy of the pipe to close.
  close_descriptors(0, locks);
  prctl(PR_SET_NAME, kTitle);
  set_title(kTitle);
  refuse_to_stay_stopped();
  lease.keeper = getpid();
  if (chdir("/") != 0 || !outlive(lease, notes)) _exit(EXIT_FAILURE);
  // The locks go first: one that no record explains would look like a lease that lasts.
  close(locks);
  unlink(lease_path(lease.hold.mark).c_str());
  _exit(EXIT_SUCCESS);
}

}  // namespace

Result<Keeper> Keeper::start(Locks locks, LeaseFile lease) {
  void* shared = mmap(nullptr, sizeof(Notes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return fail_errno("cannot keep the lease");
  const std::shared_ptr<Notes> notes(new (shared) Notes{}, [](Notes* gone) { munmap(gone, sizeof(Notes)); });
  Result<pid_t> keeper = start_orphan([&] { keep(locks.descriptor(), lease, *notes); });
  if (!keeper) return keeper.take_error().context("cannot keep the lease");
  lease.keeper = *keeper;
  Fd record = TRY(write_record(lease_path(lease.hold.mark), encode_lease_file(lease)));
  notes->has_begun = true;
  return Keeper(std::move(locks), notes, std::move(record));
}

void Keeper::note_fence(std::string_view fence, const Cgroup& cgroup) const {
  const std::string lines = encode_fence(fence, cgroup);
  notes_->length = lines.copy(notes_->fence.data(), notes_->fence.size());
  if (record_) static_cast<void>(write_all(record_.get(), lines));
}

}  // namespace gpufence
