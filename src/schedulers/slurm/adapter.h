// What the Slurm plugin does, as root. `slurm` is always slurmd's own environment, never the job's.
#pragma once

#include "holds/adapters.h"
#include "schedulers/slurm/step.h"

namespace gpufence {

// The prolog: records the job's GPUs in the ledger, and ends jobs whose epilog was missed.
Result<void> begin_slurm_job(const std::string& job_id, uid_t uid, const Environment& slurm);

// The epilog: removes the record, and closes the job's GPUs to its logins.
Result<void> end_slurm_job(const std::string& job_id, const Environment& slurm);

struct SlurmTask {
  std::string job_id;
  uid_t uid = 0;
  uint32_t step_id = 0;
  bool is_first = true;     // of its step on this node
  Environment environment;  // the step's
};

// What a task carries from fence_slurm_task to start_slurm_task.
struct FencedTask {
  Site site;
  Process self;
  Grant grant;
  Plan plan;
  FenceKind fence = FenceKind::env;
  SlurmStep step;
  Result<SlurmGpuList> list = Error{};
  std::optional<Error> notice;  // for the user, and no reason to stop
};

// In the task's process, while it is still root. None where the mode is not "enforce".
Result<std::optional<FencedTask>> fence_slurm_task(const SlurmTask& task, const Environment& slurm);

// In the same process as the user, once Slurm has placed and bound it: confirms the fence, and gives the
// changes to `bound`, its environment. May add a notice.
Result<std::vector<VariableChange>> start_slurm_task(FencedTask& task, const Environment& bound);

// `grant`, with its step named just as a command in `process` will work it out. Only then is it handed down.
Grant as_seen_from(const Process& process, Grant grant);

}  // namespace gpufence
