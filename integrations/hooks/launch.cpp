// The second half of every hook (see wrapper.c). Its arguments are the hook's name, then the hook's own argv.
#include <unistd.h>

#include "base/barrier.h"
#include "base/files.h"
#include "base/text.h"
#include "job_environment.h"
#include "schedulers/hook.h"

namespace gpufence {

#define HOOK(name) Hook name;
#include "hooks.inc"
#undef HOOK

namespace {

Result<int> call_hook(std::string name, const HookCall& call) {
  std::replace(name.begin(), name.end(), '-', '_');
#define HOOK(function) \
  if (name == #function) return function(call);
#include "hooks.inc"
#undef HOOK
  return fail("a scheduler starts this program, under the name of one of the links to it")
      .hint("see 'gpufence setup'");
}

Environment jobs_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const auto variable = after_prefix(*entry, GPUFENCE_JOB_VARIABLE_PREFIX))
      variables.emplace_back(*variable);
  }
  return Environment(std::move(variables));
}

}  // namespace
}  // namespace gpufence

int main(int argc, char** argv) {
  using namespace gpufence;
  const Result<int> status = without_exceptions([&] {
    if (argc < 2) return call_hook("", {});
    return call_hook(std::string(base_name(argv[0])), {argv[1], {argv + 2, argv + argc}, jobs_environment()});
  });
  if (status) return *status;
  static_cast<void>(write_all(STDERR_FILENO, "gpufence: " + status.error().describe() + "\n"));
  return status.error().exit_status != 0 ? status.error().exit_status : kHookFailed;
}
