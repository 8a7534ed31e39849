// Making, entering and removing cgroups. No other code does any of these. All but members_of need root.
#pragma once

#include <sys/types.h>

#include "process/cgroups.h"

namespace gpufence {

// Every cgroup that gpufence makes has a name that starts so.
inline constexpr std::string_view kOwnCgroupPrefix = "gpufence";

// A child of the cgroup `parent` (a directory descriptor). It may exist already, unless a user made it.
Result<Fd> make_cgroup(int parent, const std::string& name);
Result<Cgroup> make_cgroup(const Cgroup& parent, const std::string& name);
// Fails where a user made it, as one who owns the parent can.
Result<Fd> open_roots_cgroup(int parent, const std::string& name);

// Pid 0 is the caller. A process that is there or below already stays, and the result is then false.
Result<bool> move_into(const Cgroup& cgroup, pid_t pid);

// The processes in a cgroup and below it. None where it is gone.
Result<std::vector<pid_t>> members_of(const Cgroup& cgroup);

// Removes a cgroup of our making, with the empty ones below it. The kernel refuses where a process is left,
// so this cannot lift a fence. True if it is gone.
bool remove_cgroup(int parent, const std::string& name);
bool remove_cgroup(const Cgroup& cgroup);

// The number by which a device program knows a v2 cgroup.
Result<uint64_t> cgroup_id(const Cgroup& cgroup);

}  // namespace gpufence
