// The part of `doctor --node` that is the same as for a process: what would be true of any process there.
#pragma once

#include "schedulers/adviser.h"

namespace gpufence::doctor {

// Loads no library, and opens no GPU.
void check_whole_node(NodeHealth& health, const Node& node);

}  // namespace gpufence::doctor
