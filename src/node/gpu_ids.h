// Turning the names that people and schedulers give GPUs into GPUs of the inventory.
#pragma once

#include <cerrno>

#include "base/result.h"
#include "node/node.h"

namespace gpufence {

// A comma list of indices, ranges and whatever find_gpu takes, or "none". Keeps the order. An index is a
// position among the reachable GPUs; a GPU named in another way need not be reachable.
Result<std::vector<GpuRef>> parse_gpu_ids(const Node& node, std::string_view ids);

// A UUID or a unique prefix of one, a MIG UUID in either form, a PCI address or a device path.
Result<GpuRef> find_gpu(const Node& node, std::string_view id);

}  // namespace gpufence
