// NVIDIA's device nodes are made by the first program that needs them, through the driver's setuid helper.
// That cannot happen inside a namespace or landlock fence, and until it has, the GPUs look out of reach.
// Both functions do their best: a node that stays absent is reported by whatever needs it.
#pragma once

#include "node/node.h"

namespace gpufence {

// Has nvidia-modprobe make the nodes of the GPUs and their MIG instances if nothing has yet, and updates what
// is reachable.
void make_lazy_nodes(Node& node);

// The same for /dev/nvidia-modeset, which Vulkan needs to present. It may load a kernel module, so it is only
// for a caller that is about to lose the chance.
void make_modeset_node();

}  // namespace gpufence
