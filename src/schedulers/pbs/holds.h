// Which GPUs each PBS job on this node holds: settling that through the ledger, and freeing them. Needs root.
#pragma once

#include "base/fd.h"
#include "fence/cgroup.h"
#include "holds/ledger.h"
#include "schedulers/jobs.h"
#include "schedulers/pbs/job.h"

namespace gpufence {

// The MOM runs the hooks of several jobs at once. Only root can open the file, so no user can stall them.
Result<Fd> lock_pbs_holds();

// Those that the stock cgroups hook chose, else those of the job's `earlier` record, else free ones. The
// caller keeps the lock until it has written the record.
Result<Grant> settle_pbs_gpus(const Node& node, const PbsJob& job, const std::optional<Hold>& earlier);

// None for a job that has not been fenced.
std::optional<CgroupFence> fence_of(const Hold& hold);

// Ends what is left of the job, and frees its GPUs. While a process survives, they stay held.
Result<void> release_pbs_job(const std::string& job_id);

// Frees the GPUs of each job that the MOM has no file for, and that has no process left. Kills nothing.
Result<void> release_lost_pbs_jobs();

}  // namespace gpufence
