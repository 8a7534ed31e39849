// Questions for slurmctld, through Slurm's own commands. Each is a request to the controller, so they are
// asked only where neither the variables nor the ledger have the answer.
#pragma once

#include "schedulers/jobs.h"

namespace gpufence {

class SlurmController {
 public:
  // The commands run with `environment` and nothing else, so root must pass one that no user could write.
  explicit SlurmController(Environment environment) : environment_(std::move(environment)) {}

  const Environment& environment() const { return environment_; }

  // The user's running jobs on this node, lowest id first.
  Result<std::vector<std::string>> running_jobs(uid_t uid) const;
  // Everyone's jobs on this node, suspended and completing ones too.
  Result<std::vector<std::string>> all_jobs() const;
  // Slurm's numbers for the job's GPUs on this node, such as "0,2-3"; empty where it has none.
  Result<std::string> gpus_of(const std::string& job_id) const;

  // The output of one of Slurm's commands.
  Result<std::string> ask(const std::vector<std::string>& command) const;

 private:
  Result<std::vector<std::string>> jobs_here(const std::vector<std::string>& filters) const;
  Result<std::vector<std::string>> allocations_here(const std::string& job) const;

  Environment environment_;
};

// An environment for root to run Slurm's commands in. An empty argument leaves the usual places to be
// searched.
Environment slurm_environment(const std::string& bin_folder, const std::string& slurm_conf,
                              const std::string& node_name);

// From the output of `scontrol show job -d`: Slurm's GPU numbers on each line that is about this node.
std::vector<std::string> gpus_in_job_details(std::string_view details,
                                             const std::vector<std::string>& node_names);

}  // namespace gpufence
