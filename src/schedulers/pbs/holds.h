// Which GPUs each PBS job on this node holds: settling that through the ledger, and freeing them. Needs root.
#pragma once

#include "holds/site.h"
#include "plan/grant.h"
#include "schedulers/pbs/job.h"

namespace gpufence {

// Those that the stock cgroups hook chose, else those of the job's `earlier` record, else free ones. The MOM
// runs the hooks of several jobs at once, so the caller keeps the ledger's lock until it has admitted the
// job.
Result<Grant> settle_pbs_gpus(const Site& site, const PbsJob& job, const std::optional<Hold>& earlier);

// Ends what is left of the job, and frees its GPUs. While a process survives, they stay held.
Result<void> release_pbs_job(const std::string& job_id);

// Frees the GPUs of each job that the MOM has no file for, and that has no process left. Kills nothing.
Result<void> release_lost_pbs_jobs();

}  // namespace gpufence
