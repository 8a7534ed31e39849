// Slurm's jobs on this node: the records that the prolog writes, and whether they are still true.
#pragma once

#include "holds/ledger.h"
#include "schedulers/slurm/controller.h"
#include "schedulers/slurm/gpu_list.h"

namespace gpufence {

// The id of a job's record: "1317", or "1317@NODE" where the node is not named after this machine, which may
// then be running several slurmd. `slurm` holds SLURMD_NODENAME, if that is known.
std::string slurm_hold_id(const std::string& job_id, const Environment& slurm);

// The id of the hold that a login makes for a job that has no step here yet, and so no record of the
// prolog's. It names no node, because a login does not know the node's name.
inline std::string login_hold_id(const std::string& job_id) {
  return job_id + ".login";
}

// A new hold for a job.
Hold slurm_hold(const std::string& job_id, uid_t uid, const Environment& slurm,
                std::vector<std::string> gpus);

// None where the prolog has left no record of this job for this user.
Result<std::optional<Hold>> find_slurm_hold(const std::string& job_id, uid_t uid, const Environment& slurm);

// What Slurm's numbers mean to a job: what its `own` record says, or else what leaves the GPUs of the
// recorded jobs alone.
Result<SlurmGpuList> gpu_list_for(const Node& node, const Environment& slurm, const std::optional<Hold>& own);

Result<std::vector<GpuRef>> gpus_in_hold(const Node& node, const Hold& hold);
// Gives `node` the UUIDs that the prolog learnt from NVML.
void recall_uuids(Node& node, const Hold& hold);

// A slurmstepd of root's. It proves, without a request to the controller, that its job has not ended.
struct StepDaemon {
  pid_t pid;
  std::string job_id;
};
std::vector<StepDaemon> step_daemons();
bool has_step_daemon(const std::string& job_id);

// The user's recorded jobs that have a step, lowest id first.
std::vector<std::string> recorded_slurm_jobs(uid_t uid);
// The user's running jobs on this node, lowest id first. The controller is asked, because a job has no record
// until its first step, and a record outlives a missed epilog. Without it: the recorded jobs that have a
// step.
Result<std::vector<std::string>> running_slurm_jobs(uid_t uid, const SlurmController& controller);

}  // namespace gpufence
