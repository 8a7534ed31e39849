// Fencing a PBS job's processes. This runs as root, in a helper that the hook starts for one event.
#pragma once

#include <sys/types.h>

#include "base/result.h"
#include "process/environment.h"
#include "schedulers/pbs/job.h"

namespace gpufence {

// Fences `pid`, which is about to become one of the job's tasks, as `mode` says, and gives the changes to its
// environment `inherited`. The job's first process on this node settles its GPUs: those that the stock
// cgroups hook chose, else free ones.
Result<std::vector<VariableChange>> launch_in_pbs_job(const PbsJob& job, pid_t pid,
                                                      const Environment& inherited);

// The same for pbs_attach: `pid`, which must be the job owner's, and the owner's other processes in its
// session.
Result<void> attach_to_pbs_job(const PbsJob& job, pid_t pid);

}  // namespace gpufence
