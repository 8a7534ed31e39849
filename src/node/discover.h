// Taking the inventory, from /proc and /sys alone: no GPU is opened or woken.
#pragma once

#include "base/result.h"
#include "node/reach.h"

namespace gpufence {

// Whose memory may stand in for those of the driver's files that can block; see memo.h.
enum class Recall {
  nothing,  // every file is read, however long that takes
  roots,    // for an adapter, which enforces what someone else decided
  own_too,  // for a command that acts on its user's own word
};

// What the drivers describe under `root`, with nothing marked reachable. A GPU whose description cannot be
// read is listed with a `problem`. Fails on a machine whose GPU no fence can close.
Result<Node> read_inventory(const std::string& root = "", Recall recall = Recall::nothing);

// This machine's inventory, with what the calling process can reach marked.
Result<Node> discover_node(Recall recall = Recall::roots);

// Sets each GPU's `numa_node`.
void read_numa_nodes(Node& node);

}  // namespace gpufence
