// The schedulers' jobs that hold GPUs on this node: from the ledger where an adapter wrote one, and otherwise
// from Slurm's controller or from the jobs' own processes.
#pragma once

#include <map>

#include "status/status.h"

namespace gpufence::status {

class JobFinder {
 public:
  // Adds to `notes` what it could not find out.
  std::vector<Holder> find(const Node& node, const Process& self, std::vector<std::string>& notes);

 private:
  Result<std::vector<Holder>> ask_slurm(const Node& node, const Process& self);

  // A running job's GPUs do not change, so the controller is asked once, however long someone watches.
  std::map<std::string, std::string> slurm_positions_;
};

// The job that the process is in, with its id. Root reads no file for this that the process names.
std::optional<Job> job_of(const Process& process);

}  // namespace gpufence::status
