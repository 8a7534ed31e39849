// The variables for a process inside a fence.
#pragma once

#include "plan/variables.h"
#include "process/process.h"

namespace gpufence {

// As plan_variables, for the environment of `process`. Behind an MPS daemon the masks hold UUIDs, whatever
// the request's format. So they do with no fence on a guarded node, where the indices shift as holds come and
// go.
std::vector<VariableChange> variables_for(const Node& node, VariableRequest request, const Process& process);

}  // namespace gpufence
