// Flux's prolog and epilog, which run as root with the job manager's variables and none of the job's, and the
// starter that the shell plugin puts before each task's command.
#include "base/subprocess.h"
#include "base/text.h"
#include "schedulers/flux/grant.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

Result<Job> job_of(const HookCall& call) {
  const std::optional<std::string> id = plain_flux_id(call.environment.get("FLUX_JOB_ID").value_or(""));
  if (!id) return fail("Flux starts this program for a job").hint("see 'gpufence setup flux'");
  return flux_scheduler().job(*id);
}

}  // namespace

Result<int> flux_prolog(const HookCall& call) {
  const Job job = TRY(job_of(call));
  const auto find_hold = [&](const Node& node) -> Result<Hold> {
    const auto uid = parse_number<uid_t>(call.environment.get("FLUX_JOB_USERID").value_or(""));
    if (!uid) return fail("FLUX_JOB_USERID names no user");
    const auto program = find_program("flux", call.environment.get("PATH").value_or("/usr/bin"));
    if (!program) return fail("the flux command is not in the prolog's PATH");
    const FluxInstance instance{*program, call.environment.get("FLUX_URI").value_or("")};
    const std::vector<GpuRef> gpus = TRY(counting_all(node, TRY(instance.gpus_of(job.id))));
    return Hold{job.scheduler, job.id, *uid, job.id, node.addresses_of(gpus), SaidBy::scheduler};
  };
  // Flux gives a GPU to one job at a time.
  record_job(job, find_hold, [](const Hold& earlier, const Hold& next) {
    return std::ranges::find_first_of(earlier.gpus, next.gpus) != earlier.gpus.end();
  });
  return 0;
}

Result<int> flux_epilog(const HookCall& call) {
  release_job(TRY(job_of(call)));
  return 0;
}

// Its arguments are the ids of the job's GPUs on this node, and then the command.
Result<int> flux_starter(const HookCall& call) {
  const Job job = TRY(job_of(call));
  if (call.arguments.size() < 2) return fail("Flux's shell gave no command to start");
  const auto find = [&](const Node& node, const Process& process) -> Result<TaskGrant> {
    return flux_task_grant(node, process, job, TRY(parse_positions(call.arguments[0])), "its resource set");
  };
  return become({call.arguments.begin() + 1, call.arguments.end()}, call.environment,
                TRY(fence_task(job, call.environment, find)));
}

}  // namespace gpufence
