// The second half of the HTCondor wrapper (see wrapper.c): fences itself, and becomes the job.
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "holds/adapters.h"
#include "job_environment.h"
#include "schedulers/htcondor/adapter.h"

int main(int argc, char** argv) {
  using namespace gpufence;
  constexpr int kLaunchFailed = 125;
  const Result<int> status = without_exceptions([&]() -> Result<int> {
    if (argc < 2) return fail("this is HTCondor's USER_JOB_WRAPPER").hint("see 'gpufence setup condor'");
    std::vector<std::string> variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      if (const auto variable = after_prefix(*entry, GPUFENCE_JOB_VARIABLE_PREFIX))
        variables.emplace_back(*variable);
    }
    const CondorJob job{{argv + 1, argv + argc}, Environment(std::move(variables))};
    const Error error = become_condor_job(job);
    report_to_condor(job, error);
    return error.exit_status != 0 ? error.exit_status : kLaunchFailed;
  });
  if (status) return *status;
  static_cast<void>(write_all(STDERR_FILENO, "gpufence: " + status.error().describe() + "\n"));
  return kLaunchFailed;
}
