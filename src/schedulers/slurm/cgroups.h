// Where the fence goes for a task or a login of a Slurm job, and taking it back when the job ends. Root only.
#pragma once

#include "fence/cgroup.h"

namespace gpufence {

// The cgroup of the step that `path` lies in, if it is in Slurm's tree.
std::optional<std::string> step_cgroup_of(const std::optional<std::string>& path);

// Who is to be fenced: the calling process, for one job.
struct JobMember {
  std::string job_id;  // empty for a login with no job
  uid_t uid = 0;
  pid_t leader = 0;  // of its step or login; those with one leader share a cgroup
  bool is_forked_task = false;
  bool brings_leader = false;  // into a child cgroup
};

// Fences the caller's step where Slurm keeps the caller in one, for Slurm would neither clean up a child
// cgroup nor signal the processes in it. Anywhere else the caller moves into a child that names the job.
Result<CgroupFence> fence_job_member(const CgroupPaths& current, const Plan& plan, const JobMember& member);

// What fence_job_member would say at once, without changing anything.
Result<FenceKind> foresee_job_fence(const CgroupPaths& current);

// The children that fence_job_member made for a job, wherever they are.
std::vector<CgroupFence> cgroups_made_for(const std::string& job_id);

// Closes every GPU to the processes in such a cgroup.
Result<void> close_all_gpus(const Node& node, const CgroupFence& fence);

}  // namespace gpufence
