// What gpufence needs to know of a scheduler. Each has one file here, and one line in grant.cpp.
#pragma once

#include "grant/grant.h"

namespace gpufence {

struct Scheduler {
  std::string_view name;   // as in Job::scheduler
  std::string_view title;  // as people write it

  // Cheap, and asks no daemon.
  std::optional<Job> (*enclosing_job)(const Process&);
  // For the enclosing job, or for one that jobs_of named.
  Result<Grant> (*grant)(const Node&, const Process&, const Job&);
  // The ids of the jobs that the process's owner has running on this node. May be null.
  Result<std::vector<std::string>> (*jobs_of)(const Process&);
  // Whether its daemon runs here. Nearly free on a machine where it is not configured.
  bool (*runs_here)(const Environment&);
};

const Scheduler& slurm_scheduler();
const Scheduler& htcondor_scheduler();

}  // namespace gpufence
