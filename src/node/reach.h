// Which device nodes the calling process can open. No GPU is opened or woken.
#pragma once

#include "node/node.h"

namespace gpufence {

// Sets every `reachable` by what the calling process may open under `root`.
void mark_reachable(Node& node, const std::string& root = "");

// Whether the calling process could open the node for reading or for writing, asked of access(2), which
// gives the device cgroup's verdict without involving the driver. A node that a landlock fence claims to
// close is really tried, which Landlock refuses before the driver hears of it.
enum class Verdict { open, denied_by_cgroup, denied_by_landlock, denied_by_mode, absent, unknown };
Verdict verdict_on(const std::string& path);

}  // namespace gpufence
