// Starting a process on each node of a job, with srun.
#pragma once

#include "schedulers/stepper.h"

namespace gpufence {

// A job's share of one node.
struct SlurmNode {
  std::string name;
  size_t gpus = 0;

  bool operator==(const SlurmNode&) const = default;
};

// From the output of `scontrol --details show job`, which may describe a whole array.
Result<std::vector<SlurmNode>> parse_allocation(std::string_view details, const std::string& job_id);
// The srun for one task with all of that share, beside whatever steps are running.
std::vector<std::string> step_on(const SlurmNode& node, const std::vector<SlurmNode>& all,
                                 const std::string& job_id);
// Drops what srun would take for options: they describe the whole job, or the caller's own step.
std::vector<VariableChange> without_step_options(const Environment& inherited);

}  // namespace gpufence
