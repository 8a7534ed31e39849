#include <algorithm>

#include "policy/queue.h"

namespace gpufence {

Need need_for_named(const Node& node, const std::vector<GpuRef>& gpus) {
  Addresses parts;
  for (std::string& address : node.addresses_of(node.smallest_parts(gpus))) {
    if (std::find(parts.begin(), parts.end(), address) == parts.end()) parts.push_back(std::move(address));
  }
  return {parts.size(), {parts}, true};
}

Need need_for_any(const Node& node, const std::vector<GpuRef>& candidates, size_t count) {
  Need need{count};
  for (const Runtime runtime : {Runtime::cuda, Runtime::rocm, Runtime::level_zero, Runtime::none}) {
    for (const bool instances : {false, true}) {
      Addresses pool;
      for (const GpuRef& ref : candidates) {
        if (node[ref.gpu].runtime == runtime && ref.mig.has_value() == instances)
          pool.push_back(node.address_of(ref));
      }
      if (pool.size() >= count) need.pools.push_back(std::move(pool));
    }
    if (!need.pools.empty()) return need;
  }
  need.pools.push_back(node.addresses_of(candidates));
  return need;
}

}  // namespace gpufence
