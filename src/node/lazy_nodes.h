// NVIDIA's device nodes are made by the first program that needs them, through the driver's setuid helper.
// That cannot happen inside a private /dev, and until it has, the GPUs look out of reach.
#pragma once

#include "node/node.h"

namespace gpufence {

// Has nvidia-modprobe make the nodes if nothing has yet, and updates what is reachable. Does its best:
// a node that stays absent is reported by whatever needs it.
void make_lazy_nodes(Node& node);

}  // namespace gpufence
