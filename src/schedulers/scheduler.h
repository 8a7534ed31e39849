// What gpufence needs to know of a scheduler. Each has one file here, and one line in grant.cpp.
#pragma once

#include "schedulers/jobs.h"

namespace gpufence {

struct Scheduler {
  std::string_view name;   // as in Job::scheduler
  std::string_view title;  // as people write it

  // Cheap, and asks no daemon.
  std::optional<Job> (*enclosing_job)(const Process&);
  // For the enclosing job, or for one that jobs_of named. The code is ENODATA where the scheduler has chosen
  // no particular GPUs, so that it puts no limit on a scheduler inside the job.
  Result<Grant> (*grant)(const Node&, const Process&, const Job&);
  // The ids of the jobs that the process's owner has running on this node. May be null.
  Result<std::vector<std::string>> (*jobs_of)(const Process&);
  // Whether its daemon runs here. Nearly free on a machine where it is not configured.
  bool (*runs_here)(const Environment&);
  // The enclosing job's id, where enclosing_job leaves it out because it costs a file. May be null.
  std::string (*look_up_id)(const Environment&);
};

const Scheduler& slurm_scheduler();
const Scheduler& htcondor_scheduler();
const Scheduler& pbs_scheduler();

}  // namespace gpufence
