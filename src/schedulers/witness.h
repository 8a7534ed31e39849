// All that root's service needs to know of a scheduler. Each folder here defines NAME_witness(), in a file
// that uses none of the folder's others.
#pragma once

#include <sys/types.h>

#include "process/cgroups.h"

namespace gpufence {

// Followed by a unit's name: a link that systemd makes anew each time that it starts the unit.
inline constexpr const char* kStartedUnit = "/run/systemd/units/invocation:";

struct Witness {
  std::string_view name;   // as in Job::scheduler
  std::string_view title;  // as people write it
  // Whether the scheduler makes and removes the cgroups at this path, and would leave a child behind. May be
  // null.
  bool (*manages)(std::string_view cgroup) = nullptr;
  // For a scheduler whose adapter runs as the job's user: the name of the daemon that starts one job and ends
  // with it. A process is that job's if its parent is such a daemon of root's. May be empty.
  std::string_view starter;

  // For the monitor, which keeps the guard away from jobs that have no fence.
  std::string_view daemon;   // the name of its daemon on a node; may be empty
  std::string_view unit;     // the systemd unit that starts it; may be empty
  bool has_adapter = false;  // its Tools::setup records holds
  // On cgroup v2, its jobs' cgroups lie outside its daemons', and cannot be found before the first job.
  bool scatters_jobs = false;
};

#define SCHEDULER(name) const Witness& name##_witness();
#include "schedulers/table.inc"
#undef SCHEDULER

// Null for a name that this release does not know.
const Witness* find_witness(std::string_view name);

// kStartedUnit for each scheduler's daemon. When one changes, the monitor must look again.
std::vector<std::string> daemon_starts();

// Its title, or nothing.
std::string scheduler_that_manages(std::string_view cgroup);
// Sets the managers of `paths`, so that no fence is made in a scheduler's tree.
CgroupPaths note_managers(CgroupPaths paths);

}  // namespace gpufence
