#include "schedulers/hook.h"

#include <cstdlib>

#include "base/files.h"
#include "base/installation.h"
#include "base/json.h"
#include "base/subprocess.h"
#include "base/users.h"
#include "fence/descriptors.h"
#include "fence/service_client.h"
#include "fence/usable.h"
#include "fence/verify.h"
#include "holds/adapters.h"

namespace gpufence {

Result<std::string> hook_path(std::string_view name) {
  std::string path = TRY(installed_path(text("libexec/gpufence/{}", name)));
  if (!exists(path)) return fail("this installation lacks {}", path);
  return path;
}

Error become(const std::vector<std::string>& command, const Environment& environment,
             const std::vector<VariableChange>& changes, const std::string& called_as) {
  clearenv();
  for (const std::string& entry : environment.entries()) {
    if (putenv(const_cast<char*>(entry.c_str())) != 0 && errno == ENOMEM)
      return fail_errno("cannot set the job's variables");
  }
  Result<void> changed = change_environment(changes);
  if (!changed) return changed.take_error();
  if (called_as.empty()) return execute(command);
  std::vector<const char*> argv{called_as.c_str()};
  for (size_t i = 1; i < command.size(); ++i) argv.push_back(command[i].c_str());
  argv.push_back(nullptr);
  execvp(command[0].c_str(), const_cast<char* const*>(argv.data()));
  return fail_errno("cannot execute {}", command[0]);
}

Result<std::vector<VariableChange>> fence_through_service(const Site& site, const Grant& grant,
                                                          const Environment& environment, const Json& details,
                                                          const std::optional<std::vector<GpuRef>>& share) {
  TRY(require_usable(site.node, grant));
  const Plan plan = make_plan(site.node, grant.gpus);
  Result<FenceKind> fence = ask_service_for_fence(plan, details);
  if (!fence && fence.error().code == ECONNREFUSED) {
    // A cluster's nodes often share one configuration, and those without GPUs need no service.
    if (site.can_go_unfenced) return std::vector<VariableChange>();
    return fail("the gpufence service is not running on {}, so the job cannot be fenced", host_name())
        .hint("the administrator must start it: see 'gpufence setup service'")
        .with_code(ECONNREFUSED);
  }
  if (!fence) return fence.take_error();
  if (*fence == FenceKind::env) {
    const std::string subject = text("{} job {} of {}", grant.job.value_or(Job{}).title,
                                     text_at(details, "job"), user_name(getuid()));
    if (site.config.mode == Mode::report)
      TRY(site.report(site, {.subject = subject, .gpus = grant.gpus}, plan));
    return std::vector<VariableChange>();
  }
  TRY(verify_fence(plan));
  TRY(drop_closed_descriptors(plan, *fence));
  return job_variables(site, {grant.job, share.value_or(grant.gpus)}, grant.gpus, *fence,
                       {getpid(), getuid(), environment});
}

Result<void> end_job(const Site& site, const std::string& kind, const std::string& id,
                     std::string_view ended_by) {
  if (const std::optional<Hold> hold = site.ledger.find(kind, id).value_or({}))
    TRY(clear_cgroup(hold->cgroup));
  return release(site, kind, id, ended_by);
}

}  // namespace gpufence
