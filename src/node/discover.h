// Taking the inventory, from /proc and /sys alone: no GPU is opened or woken.
#pragma once

#include "base/result.h"
#include "node/node.h"

namespace gpufence {

// What the drivers describe under `root`, with nothing marked reachable. A GPU whose description cannot be
// read is listed with a `problem`.
Result<Node> read_inventory(const std::string& root = "");

// Sets every `reachable` by what the calling process may open under `root`.
void mark_reachable(Node& node, const std::string& root = "");

// Both steps, for this machine.
Result<Node> discover_node();

// Whether the calling process could open the node for reading or for writing, asked of access(2), which
// gives the device cgroup's verdict without involving the driver.
enum class Verdict { open, denied_by_cgroup, denied_by_mode, absent, unknown };
Verdict verdict_on(const std::string& path);

}  // namespace gpufence
