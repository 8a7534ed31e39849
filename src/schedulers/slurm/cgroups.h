// Where the fence goes for a task or a login of a Slurm job, and taking it back when the job ends. Root only.
#pragma once

#include "fence/cgroup.h"

namespace gpufence {

// The cgroup of the step that `path` lies in, if it is in Slurm's tree.
std::optional<std::string> step_cgroup_of(const std::optional<std::string>& path);

// Where the fence goes for the calling process, as a member of a job; with no id, for a login that has no
// job. That is its step's cgroup where Slurm keeps it in one, for Slurm would neither clean up a child cgroup
// nor signal the processes in it. Anywhere else it is a child that names the job, shared by all who have the
// same `leader`. None on a node with no GPU where no fence can be set.
Result<std::optional<Placement>> place_job_member(const Node& node, const CgroupPaths& current,
                                                  const std::string& job_id, uid_t uid, pid_t leader);

// The children that were made for a job, wherever they are.
std::vector<Cgroup> cgroups_made_for(const std::string& job_id);

}  // namespace gpufence
