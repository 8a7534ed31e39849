// All that root's service needs to know of a scheduler. Each folder here defines NAME_witness(), in a file
// that uses none of the folder's others.
#pragma once

#include <sys/types.h>

#include "process/cgroups.h"

namespace gpufence {

struct Witness {
  std::string_view name;   // as in Job::scheduler
  std::string_view title;  // as people write it
  // Whether the scheduler makes and removes the cgroups at this path, and would leave a child behind. May be
  // null.
  bool (*manages)(std::string_view cgroup) = nullptr;
  // For a scheduler whose adapter runs as the job's user: the name of the daemon that starts one job and ends
  // with it. A process is that job's if its parent is such a daemon of root's. May be empty.
  std::string_view starter;
};

#define SCHEDULER(name) const Witness& name##_witness();
#include "schedulers/table.inc"
#undef SCHEDULER

// Null for a name that this release does not know.
const Witness* find_witness(std::string_view name);

// Its title, or nothing.
std::string scheduler_that_manages(std::string_view cgroup);
// Sets the managers of `paths`, so that no fence is made in a scheduler's tree.
CgroupPaths note_managers(CgroupPaths paths);

}  // namespace gpufence
