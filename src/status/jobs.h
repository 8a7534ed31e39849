// The schedulers' jobs that hold GPUs on this node: from the ledger where an adapter wrote one, and otherwise
// from the scheduler or from the jobs' own processes.
#pragma once

#include "schedulers/tools.h"
#include "status/status.h"

namespace gpufence::status {

class JobFinder {
 public:
  // Gives the jobs among `holds` their commands, and adds those that the ledger lacks. Adds to `notes` what
  // it could not find out.
  void complete(const Node& node, const Process& self, std::vector<ShownHold>& holds,
                std::vector<std::string>& notes);

 private:
  JobMemo memo_;
};

}  // namespace gpufence::status
