// Taking the inventory, from /proc and /sys alone: no GPU is opened or woken.
#pragma once

#include "base/result.h"
#include "node/reach.h"

namespace gpufence {

// What the drivers describe under `root`, with nothing marked reachable. A GPU whose description cannot be
// read is listed with a `problem`.
Result<Node> read_inventory(const std::string& root = "");

// This machine's inventory, with what the calling process can reach marked.
Result<Node> discover_node();

}  // namespace gpufence
