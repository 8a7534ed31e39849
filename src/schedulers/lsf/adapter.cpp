// LSF's JOB_STARTER. It has only the job's variables to go by, so root records nothing as LSF's word.
#include "schedulers/scheduler.h"
#include "schedulers/starter.h"

namespace gpufence {

Result<int> lsf_starter(const HookCall& call) {
  const std::optional<Job> job = lsf_scheduler().enclosing_job({.environment = call.environment});
  if (!job || call.arguments.empty())
    return fail("this is LSF's JOB_STARTER").hint("see 'gpufence setup lsf'");
  const auto find = [&](const Node& node, const Process& process) -> Result<TaskGrant> {
    return TaskGrant{TRY(lsf_scheduler().grant(node, process, *job))};
  };
  return become(call.arguments, call.environment, TRY(fence_task(*job, call.environment, find)));
}

}  // namespace gpufence
