#include "selftest/selftest.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"

namespace gpufence::cli {
namespace {

std::string heading() {
  utsname names{};
  uname(&names);
  return text("gpufence {} on Linux {} {}, {}", GPUFENCE_VERSION, names.release, names.machine,
              geteuid() == 0 ? "as root" : "without root");
}

Result<int> run(const Arguments& /*arguments*/) {
  const selftest::Results results = TRY(selftest::run_trials());
  TRY(print(selftest::report_text(results, heading())));
  const selftest::Conclusion conclusion = selftest::conclusion_of(results);
  if (conclusion == selftest::Conclusion::passed) return 0;
  return conclusion == selftest::Conclusion::failed ? kFoundProblem : kCouldNotRun;
}

}  // namespace

const Command& selftest_command() {
  static const Command command{
      "selftest",
      Purpose::administer,
      "Prove the fences with this node's own driver",
      nullptr,
      {},
      "For each GPU and each fence that can be set, a fenced child asks CUDA, NVML, EGL, Vulkan and HIP\n"
      "which devices they see. A library that is absent is not tested. In a job, only the job's GPUs are\n"
      "tried. It takes no lease and puts no work on a GPU, but it does start each library many times.\n"
      "\n"
      "Exit status: 0 passed, 1 failed, 2 nothing could be tested.\n",
      run,
      {{"sudo gpufence selftest", "try every fence"}, {"gpufence selftest", "try those that you can set"}}};
  return command;
}

}  // namespace gpufence::cli
