// What the guard tells every user, in /run/gpufence/guard.json. Three things differ: a GPU exists, it may be
// granted, and it can be opened now.
#pragma once

#include "node/node.h"

namespace gpufence {

inline constexpr const char* kGuardNoticeName = "guard";

struct GuardNotice {
  std::vector<std::string> closed;  // the addresses of the GPUs that only their holders can open
  std::string stamp;                // changes with `closed`
  std::string monitor;              // the path of that program
  bool tells_cgroups = false;       // otherwise only uids count
};

// None where no guard is in force.
std::optional<GuardNotice> read_guard_notice();

// Marks as reachable, and as `guarded`, each GPU that only the guard keeps from the calling process, so that
// it keeps its index and can be asked for. The kernel gives the same error for the guard as for a cgroup
// fence, so this is for a process that is in none.
void see_through_guard(Node& node);

// For the monitor. NVML tells a user nothing of a closed GPU, so root notes the UUIDs that only NVML knows,
// for see_through_guard.
void publish_uuids(Node node);

}  // namespace gpufence
