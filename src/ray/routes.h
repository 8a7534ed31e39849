// Which nodes a cluster gets, and how the launcher reaches each.
#pragma once

#include "launch/launch.h"
#include "ray/command_lines.h"

namespace gpufence::ray {

struct Route {
  std::string node;
  Words step;    // the scheduler's command that goes there; empty to start a process directly
  Words choice;  // the options with which gpufence finds the GPUs there
  std::vector<VariableChange> variables;  // for `step`
};

struct Routes {
  std::vector<Route> nodes;  // the head first
  Route command;             // to the head's node, because a driver needs a raylet beside it
};

// Every node of the job that `job_id` names or that the caller is in, where its scheduler can start steps
// there; else this machine.
// `here` is the caller's own launch, or why there is none. `choice` holds the user's --gpus or --gpu-ids.
// A process that is started directly finds the GPUs of `here` in the hand-down variable.
Result<Routes> find_routes(const Result<Launch>& here, const std::optional<std::string>& job_id,
                           const Words& choice);

}  // namespace gpufence::ray
