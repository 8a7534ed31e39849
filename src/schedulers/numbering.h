// For schedulers that name a GPU by a bare number. It counts NVIDIA's GPUs in PCI order, as NVML does, or
// AMD's on a node that has none of those.
#pragma once

#include "base/result.h"
#include "node/node.h"

namespace gpufence {

using Positions = std::vector<SchedulerPosition>;

// A list such as "0,2-3", each number once. An empty one and "-1" name no GPU.
Result<Positions> parse_positions(std::string_view list);

// Counting every GPU of the node. The code is kNoSuchGpu for a number past the last.
Result<std::vector<GpuRef>> counting_all(const Node& node, const Positions& positions);
// Counting those that the process can reach, as a runtime does inside a fence.
Result<std::vector<GpuRef>> counting_reachable(const Node& node, const Positions& positions);
// As counting_all. Some schedulers' own fences open /dev/nvidiaN for the number N instead. They do that for
// every job on the node, so where only that reading fits what the process can reach, it is the right one.
Result<std::vector<GpuRef>> counting_all_or_minors(const Node& node, const Positions& positions);

}  // namespace gpufence
