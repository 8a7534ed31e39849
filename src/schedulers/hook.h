// The programs that a scheduler starts for a job: root's hooks, and starters that run as the job's user.
// A line HOOK(acme_prolog) in a folder's hooks.inc makes libexec/gpufence/acme-prolog call acme_prolog().
#pragma once

#include "base/json_fwd.h"
#include "holds/site.h"
#include "plan/grant.h"
#include "process/environment.h"

namespace gpufence {

struct HookCall {
  std::string called_as;               // argv[0], in which some schedulers pass a title or a leading dash
  std::vector<std::string> arguments;  // the rest
  // What the scheduler passed, which is often the job's own. None of it is in this process's environment, so
  // it steers neither the loader, nor a library, nor a child.
  Environment environment;
};

// Gives the exit status. An Error is printed, and its own exit status counts, or else kHookFailed.
using Hook = Result<int>(const HookCall&);
inline constexpr int kHookFailed = 125;

// For `setup`: where this installation has the hook with that file name.
Result<std::string> hook_path(std::string_view name);

// Replaces this process with `command`, which gets `environment` and then `changes`. Unless
// `called_as` is empty, it takes the place of argv[0].
Error become(const std::vector<std::string>& command, const Environment& environment,
             const std::vector<VariableChange>& changes, const std::string& called_as = "");

// For a starter: has the service fence this process to the grant, checks the fence, and gives the changes to
// `environment`. `details` and the codes of errors are those of ask_service_for_fence. With a `share`, the
// variables name only those of the grant's GPUs.
Result<std::vector<VariableChange>> fence_through_service(
    const Site& site, const Grant& grant, const Environment& environment, const Json& details,
    const std::optional<std::vector<GpuRef>>& share = {});

// For root: ends what is left in a cgroup that we made for the job, and releases the job. While a process
// survives, the GPUs stay held.
Result<void> end_job(const Site& site, const std::string& kind, const std::string& id,
                     std::string_view ended_by);

}  // namespace gpufence
