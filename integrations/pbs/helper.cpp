// The PBS hook's helper. This interface is private to hook.py:
//
//   pbs-helper launch|attach PID JOB USER HOST EXEC_VNODE EXEC_HOST
//   pbs-helper end JOB
//   pbs-helper startup
//
// `launch` reads the task's variables, and prints NAME=value for each to set and NAME for each to unset.
// Every entry ends in a NUL. On failure it exits 1, and says why on standard error.
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "holds/adapters.h"
#include "schedulers/pbs/adapter.h"
#include "schedulers/pbs/holds.h"

namespace gpufence {
namespace {

Result<void> launch(const PbsJob& job, pid_t pid) {
  const std::string input = TRY(read_all(STDIN_FILENO));
  const std::vector<std::string_view> entries = split(input, '\0');
  const auto changes = TRY(launch_in_pbs_job(job, pid, Environment({entries.begin(), entries.end()})));
  std::string output;
  for (const auto& [name, value] : changes) output += (value ? text("{}={}", name, *value) : name) + '\0';
  return write_all(STDOUT_FILENO, output);
}

Result<void> handle(const std::vector<std::string>& words) {
  if (geteuid() != 0) return fail("the PBS hook must run as root").hint("set its user to pbsadmin");
  if (words.size() == 1 && words[0] == "startup") return release_lost_pbs_jobs();
  if (words.size() == 2 && words[0] == "end") return release_pbs_job(words[1]);
  const pid_t pid = words.size() == 7 ? parse_number<pid_t>(words[1]).value_or(0) : 0;
  if (pid <= 1 || (words[0] != "launch" && words[0] != "attach")) {
    return fail("this helper is private to the PBS hook of the same release")
        .hint("see 'gpufence setup pbs'");
  }
  const PbsJob job{words[2], words[3], words[4], words[5], words[6]};
  return words[0] == "launch" ? launch(job, pid) : attach_to_pbs_job(job, pid);
}

}  // namespace
}  // namespace gpufence

int main(int argc, char** argv) {
  using namespace gpufence;
  const Result<void> done = without_exceptions([&] { return handle({argv + 1, argv + argc}); });
  if (done) return 0;
  static_cast<void>(write_all(STDERR_FILENO, done.error().describe() + "\n"));
  return 1;
}
