#include "launch/leases/keeper.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstring>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/text.h"
#include "launch/leases/mark.h"
#include "process/exit_watch.h"

namespace gpufence {
namespace {

constexpr std::string_view kTitle = "gpufence-lease";

// Otherwise ps, and pgrep -f, would show the user's command twice.
void take_title() {
  prctl(PR_SET_NAME, kTitle.data());
  const std::string arguments = read_file("/proc/self/cmdline").value_or("");
  if (arguments.size() <= kTitle.size() || strcmp(arguments.c_str(), program_invocation_name) != 0) return;
  memset(program_invocation_name, 0, arguments.size());
  kTitle.copy(program_invocation_name, kTitle.size());
}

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
  take_title();
  if (chdir("/") != 0 || !outlive(launch, lease.token)) _exit(EXIT_FAILURE);
  // The locks go first: one that no record explains would look like a lease that lasts.
  close(locks);
  remove_record(lease);
  _exit(EXIT_SUCCESS);
}

}  // namespace

Result<pid_t> start_keeper(const Locks& locks, const RecordName& lease) {
  const pid_t launch = getpid();
  // The process in between only orphans the keeper. It shares this memory, and so can report back.
  volatile pid_t keeper = -1;
  volatile int failure = 0;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t between = vfork();
  if (between == 0) {
    setsid();
    const pid_t child = fork();
    if (child == 0) keep(launch, locks.descriptor(), lease);
    failure = errno;
    keeper = child;
    _exit(EXIT_SUCCESS);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (between > 0) {
    TEMP_FAILURE_RETRY(waitpid(between, nullptr, 0));
    errno = failure;
  }
  if (keeper < 0) return fail_errno("cannot start the process that keeps the lease");
  return pid_t{keeper};
}

}  // namespace gpufence
