// Where a cgroup fence goes: on a new child of a process's cgroup, or on a cgroup that is already there.
// All of this needs root.
#pragma once

#include <sys/types.h>

#include "plan/plan.h"
#include "process/cgroups.h"

namespace gpufence {

inline CgroupVersion version_of(FenceKind kind) {
  return kind == FenceKind::cgroup2 ? CgroupVersion::v2 : CgroupVersion::v1;
}

struct CgroupFence {
  FenceKind kind;
  std::string path;  // as /proc/PID/cgroup names it
};

// Whom to move. A single thread moves much sooner on cgroup v1, which suits a caller that is about to exec.
struct Occupant {
  pid_t pid = 0;  // 0: the caller
  uid_t uid = 0;  // users never share a fence's cgroup
  bool calling_thread_only = false;
  std::string label;  // if any, the child is named gpufence-LABEL-UID-HASH, so that it can be found again
};

// Moves the occupant from `current` into a fenced child of it, so that every limit on it stays in force.
// Takes v2 where that works, else v1, and never makes a cgroup in Slurm's tree. After a failure the
// occupant has not moved, and the hints say why for each version.
//
// Launches with the same plan share the child. Whoever makes a new one removes its empty siblings.
Result<CgroupFence> fence_in_child_cgroup(const CgroupPaths& current, const Plan& plan,
                                          const Occupant& occupant);

// What fence_in_child_cgroup would take, judged by the mounts alone. Needs no root.
Result<FenceKind> likely_cgroup_fence(const CgroupPaths& current);

// Narrows the cgroup at `path`, with everything in and below it, for as long as it exists.
Result<CgroupFence> fence_cgroup_in_place(CgroupVersion version, const std::string& path, const Plan& plan);

// Removes a child that fence_in_child_cgroup made, if it is empty. True if it is gone.
bool remove_fence_cgroup(const CgroupFence& fence);

}  // namespace gpufence
