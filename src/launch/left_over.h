// `at` and its kin keep a run's environment, and start the work later, outside the run and its fence.
#pragma once

#include "node/node.h"
#include "process/process.h"

namespace gpufence {

// The variables of `process` that a run has set of which it is not part. None where it is in a job, whose
// scheduler sets the same masks. A mask that has been changed since is not among them.
std::vector<std::string> left_over_variables(const Node& node, const Process& process);

// Takes those out of the calling process's environment.
Result<void> drop_left_over_variables();

}  // namespace gpufence
