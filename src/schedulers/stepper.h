// How to start a process on each node of a job, which `gpufence ray` needs.
#pragma once

#include "base/result.h"
#include "plan/grant.h"
#include "process/environment.h"

namespace gpufence {

// The way to one node, with all of the job's share of it.
struct NodeStep {
  std::string node;
  bool is_this_node = false;
  std::vector<std::string> command;  // options may follow, and then the program to start
};

struct Stepper {
  // Whether `id` could name a job of this scheduler's, for a caller that is on none of the job's nodes.
  bool (*could_name_job)(const std::string& id, const Environment&);
  // At least one, and this node's first.
  Result<std::vector<NodeStep>> (*steps_of)(const Job&, const Environment&);
  // The options of the step that runs the user's own command.
  std::vector<std::string> (*foreground_options)(bool has_terminal);
  // Drops the variables that a step's command would take for options.
  std::vector<VariableChange> (*step_variables)(const Environment& inherited);
};

}  // namespace gpufence
