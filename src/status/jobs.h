// The schedulers' jobs that hold GPUs on this node: from the ledger where an adapter wrote one, and otherwise
// from the scheduler or from the jobs' own processes.
#pragma once

#include "schedulers/tools.h"
#include "status/status.h"

namespace gpufence::status {

class JobFinder {
 public:
  // Adds to `notes` what it could not find out.
  std::vector<Holder> find(const Node& node, const Process& self, std::vector<std::string>& notes);

 private:
  JobMemo memo_;
};

// The job that the process is in, with its id. Root reads no file for this that the process names.
std::optional<Job> job_of(const Process& process);

}  // namespace gpufence::status
