#include "process/orphan.h"

#include <sys/wait.h>

#include <cstring>

#include "base/files.h"

namespace gpufence {
namespace {

[[noreturn]] void do_and_exit(const std::function<void()>& work) noexcept {
  work();
  _exit(EXIT_SUCCESS);
}

}  // namespace

Result<pid_t> start_orphan(const std::function<void()>& work) {
  // The process in between shares this memory, and so can report back.
  volatile pid_t orphan = -1;
  volatile int failure = 0;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t between = vfork();
  if (between == 0) {
    setsid();
    const pid_t child = fork();
    if (child == 0) do_and_exit(work);
    failure = errno;
    orphan = child;
    _exit(EXIT_SUCCESS);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (between > 0) {
    TEMP_FAILURE_RETRY(waitpid(between, nullptr, 0));
    errno = failure;
  }
  if (orphan < 0) return fail_errno("cannot start a process");
  return pid_t{orphan};
}

void set_title(std::string_view title) {
  const std::string arguments = read_file("/proc/self/cmdline").value_or("");
  if (arguments.size() <= title.size() || strcmp(arguments.c_str(), program_invocation_name) != 0) return;
  memset(program_invocation_name, 0, arguments.size());
  title.copy(program_invocation_name, title.size());
}

}  // namespace gpufence
