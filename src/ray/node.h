// The supervisor of one node: it starts Ray there, fenced, and sees to it that nothing of Ray is left.
#pragma once

#include "launch/launch.h"
#include "ray/command_lines.h"

namespace gpufence::ray {

// The operand with which the launcher starts `gpufence ray` as a supervisor.
inline constexpr const char* kSupervisorOperand = "@node";

// Takes an Order from standard input (messages.h), and runs Ray on the GPUs of `launch` until that input
// ends. `choice` must give the same GPUs to a nested gpufence. Ends by printing Ray's log if Ray stopped by
// itself or the launcher asked for it. The result is the exit status.
Result<int> supervise_node(const Launch& launch, const Words& choice);

}  // namespace gpufence::ray
