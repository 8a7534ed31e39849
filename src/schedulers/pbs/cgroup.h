// The one cgroup on this node that holds a PBS job's processes and its fence. Needs root.
#pragma once

#include "fence/cgroup.h"

namespace gpufence {

// Fences the cgroup that the stock hook made for the job, if `task` is in one, else `earlier` if that still
// exists, else a new child of the caller's own, which is the MOM's.
Result<CgroupFence> fence_pbs_cgroup(const std::string& job_id, const CgroupPaths& task,
                                     const std::optional<CgroupFence>& earlier, const Plan& plan);

// Moves a process there, unless it is there or below already. True if it was moved.
Result<bool> move_into(const CgroupFence& fence, pid_t pid);

// Kills all that is in a cgroup of our making, and removes it. The stock hook sees to its own.
Result<void> remove_pbs_cgroup(const CgroupFence& fence);

// Fails while a process is in the cgroup or below it, or where that cannot be told.
Result<void> remove_empty_pbs_cgroup(const CgroupFence& fence);

}  // namespace gpufence
