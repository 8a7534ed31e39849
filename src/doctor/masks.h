// Which runtimes' masks matter to a process. No I/O.
#pragma once

#include "doctor/facts.h"
#include "node/masks.h"

namespace gpufence::doctor {

// For the runtimes of the granted GPUs; where there are none, for those of the node.
std::vector<RuntimeView> runtime_views(const Facts& facts);

}  // namespace gpufence::doctor
