// Which of the two fences that need no privilege takes less from a command. The namespace fence loses a
// user's supplementary groups, and the landlock fence forbids mounts and stops ROCm.
#pragma once

#include "fence/fence.h"

namespace gpufence {

// What `--fence auto` means for this command, which may be empty.
FenceChoice automatic_choice(const Node& node, const Plan& plan, const Environment& environment,
                             const std::vector<std::string>& command);

// Whether the command's own process may turn into a container runtime, through exec.
bool may_become_runtime(const std::vector<std::string>& command, const Environment& environment);

// Whether the plan closes an AMD GPU that can be opened now.
bool closes_rocm_gpu(const Node& node, const Plan& plan);

}  // namespace gpufence
