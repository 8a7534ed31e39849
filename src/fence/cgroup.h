// Where a cgroup fence goes: on a cgroup that is already there, or on a new child of a process's cgroup, so
// that every limit on that process stays in force. All but foresee_cgroup_fence need root.
#pragma once

#include <sys/types.h>

#include "plan/plan.h"
#include "process/cgroups.h"

namespace gpufence {

inline FenceKind fence_on(const Cgroup& cgroup) {
  return cgroup.version == CgroupVersion::v2 ? FenceKind::cgroup2 : FenceKind::cgroup1;
}

struct Placement {
  CgroupPaths parent;  // of a new child; usually the cgroups that the process is in
  pid_t pid = 0;       // the process to fence; 0 is the caller
  uid_t uid = 0;       // users never share a child

  // This cgroup is narrowed, with everything in and below it, for as long as it exists.
  std::optional<Cgroup> existing;
  bool is_fenced = false;   // by another process of the same job, to the same plan
  bool is_outside = false;  // the process may have to be moved there
  // Or a child of this name is, which is the hold's own.
  std::string own_name;
  // Or else launches with the same plan share a child, named gpufence-LABEL-UID-HASH. Whoever makes a new one
  // removes its empty siblings.
  std::string label;
  pid_t leader = 0;                  // a second process to move into the shared child, before `pid`
  bool calling_thread_only = false;  // which moves much sooner on cgroup v1, and suits a caller about to exec
};

// Fences the cgroup, and moves the process there. For a child it takes v2 where
// that works, else v1; after a failure the process has not moved, and the hints say why for each version.
Result<Cgroup> set_cgroup_fence(const Placement& placement, const Plan& plan);
// What that would set, judged by the mounts alone.
Result<FenceKind> foresee_cgroup_fence(const Placement& placement);

// Moves the process into its `own_name`, to be fenced later.
Result<Cgroup> enter_own_cgroup(const Placement& placement);
// Narrows a cgroup, and moves nobody.
Result<void> fence_in_place(const Cgroup& cgroup, const Plan& plan);

}  // namespace gpufence
