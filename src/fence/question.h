// A fence for a child that only puts a question to a vendor's library.
#pragma once

#include "node/node.h"

namespace gpufence {

// Keeps the caller from all GPUs but `gpus`, so that the library neither wakes the others nor waits for them.
// It leaves no cgroup and no record. Where no such fence is to be had, nothing is closed.
void close_other_gpus(const Node& node, const std::vector<GpuRef>& gpus);

}  // namespace gpufence
