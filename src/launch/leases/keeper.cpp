#include "launch/leases/keeper.h"

#include <sys/prctl.h>

#include "base/descriptors.h"
#include "launch/leases/mark.h"
#include "process/exit_watch.h"
#include "process/orphan.h"

namespace gpufence {
namespace {

// Otherwise ps, and pgrep -f, would show the user's command twice.
constexpr const char* kTitle = "gpufence-lease";

Result<void> outlive(pid_t launch, uint64_t token) {
  for (pid_t process = launch;;) {
    ExitWatch watch;
    if (watch.add(process)) watch.wait(-1);
    const std::map<uint64_t, pid_t> marked = TRY(find_marked({token}));
    if (marked.empty()) return {};
    process = marked.begin()->second;
  }
}

// A keeper that fails leaves the record, as one that is killed does, and others then look for the mark.
[[noreturn]] void keep(pid_t launch, int locks, const RecordName& lease) noexcept {
  // Whoever reads the command's output waits for every copy of the pipe to close.
  close_descriptors(0, locks);
  prctl(PR_SET_NAME, kTitle);
  set_title(kTitle);
  if (chdir("/") != 0 || !outlive(launch, lease.token)) _exit(EXIT_FAILURE);
  // The locks go first: one that no record explains would look like a lease that lasts.
  close(locks);
  remove_record(lease);
  _exit(EXIT_SUCCESS);
}

}  // namespace

Result<pid_t> start_keeper(const Locks& locks, const RecordName& lease) {
  const pid_t launch = getpid();
  Result<pid_t> keeper = start_orphan([&] { keep(launch, locks.descriptor(), lease); });
  return keeper ? keeper : keeper.take_error().context("cannot keep the lease");
}

}  // namespace gpufence
