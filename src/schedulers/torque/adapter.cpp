// Torque's prologue and epilogue, which run as root on a job's first node, and its $job_starter.
#include <pwd.h>

#include "base/files.h"
#include "base/text.h"
#include "schedulers/scheduler.h"
#include "schedulers/starter.h"
#include "schedulers/torque/grant.h"
#include "schedulers/torque/mom.h"

namespace gpufence {
namespace {

Error misused(std::string_view role) {
  return fail("this is Torque's {}", role).hint("see 'gpufence setup torque'");
}

// Without a starter, the MOM starts the job's shell as a login shell. With one, it drops the dash that says
// so.
bool starts_login_shell(const HookCall& call) {
  const Environment& environment = call.environment;
  if (environment.get("PBS_TASKNUM") != "1" || environment.get("SHELL") != call.arguments[0]) return false;
  const bool is_interactive = environment.get("PBS_ENVIRONMENT") == "PBS_INTERACTIVE";
  const auto setting = mom_setting(read_file(torque_home(environment) + "/mom_priv/config").value_or(""),
                                   is_interactive ? "source_login_interactive" : "source_login_batch");
  return !setting || setting->is_on().value_or(true);
}

}  // namespace

// The arguments begin with the job and its user. The MOM sets both variables itself, and passes on only a few
// others of the job's. What the node file holds is no evidence, because a job can dictate it.
Result<int> torque_prologue(const HookCall& call) {
  if (call.arguments.size() < 2) return misused("prologue");
  const Job job = torque_scheduler().job(call.arguments[0]);
  const std::string node_file = call.environment.get("PBS_NODEFILE").value_or("");
  const auto find_hold = [&](const Node& node) -> Result<Hold> {
    const passwd* owner = getpwnam(call.arguments[1].c_str());
    if (owner == nullptr) return fail("this node has no user '{}'", call.arguments[1]);
    const uid_t uid = owner->pw_uid;
    if (base_name(node_file) != job.id) return fail("the MOM has written no node file for it");
    const Grant grant = TRY(read_torque_gpu_file(
        node, job, node_file + "gpu", {host_name(), call.environment.get("PBS_MSHOST").value_or("")}));
    return Hold{job.scheduler, job.id, uid, job.id, node.addresses_of(grant.gpus), SaidBy::scheduler};
  };
  record_job(job, find_hold, [&](const Hold& earlier, const Hold& /*next*/) {
    return is_absent(path_in(folder_of(node_file), earlier.id));
  });
  return 0;
}

Result<int> torque_epilogue(const HookCall& call) {
  if (call.arguments.empty()) return misused("epilogue");
  release_job(torque_scheduler().job(call.arguments[0]));
  return 0;
}

Result<int> torque_starter(const HookCall& call) {
  if (getuid() == 0) {
    return fail("Torque's starter does not run a job as root")
        .hint("the administrator must remove $job_starter_run_privileged from mom_priv/config");
  }
  const std::optional<Job> job = torque_scheduler().enclosing_job({.environment = call.environment});
  if (!job || call.arguments.empty()) return misused("$job_starter");
  const auto find = [&](const Node& node, const Process& process) -> Result<TaskGrant> {
    return TaskGrant{TRY(torque_scheduler().grant(node, process, *job))};
  };
  return become(call.arguments, call.environment, TRY(fence_task(*job, call.environment, find)),
                starts_login_shell(call) ? text("-{}", base_name(call.arguments[0])) : "");
}

}  // namespace gpufence
