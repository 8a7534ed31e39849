// The cgroup that the service makes for a hold's containers. The guard opens the hold's GPUs to whatever runs
// there, and a lease lasts until it is empty.
#pragma once

#include <sys/types.h>

#include "plan/grant.h"

namespace gpufence::container {

// The hold that a launch is under, as far as a container depends on it.
struct HoldFacts {
  uid_t uid = 0;
  bool is_guarded = false;  // its GPUs are closed to others
  bool guard_tells_cgroups = false;
  bool opens_own_cgroup = false;  // the guard lets in whatever runs in the cgroup of the launch
  std::string parent;             // empty where there is none
  bool has_cgroup_v2 = true;
};

// For the calling process, which has `job` or a lease. Asks the service for the parent if `needs_parent`.
// None where neither the guard nor the service's lease has to know of a container.
std::optional<HoldFacts> find_hold(const std::optional<Job>& job, bool needs_parent);

// A slice's cgroup as --cgroup-parent takes it.
std::string name_for_engine(const std::string& cgroup, bool uses_systemd);

}  // namespace gpufence::container
