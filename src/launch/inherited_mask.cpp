#include "launch/inherited_mask.h"

#include <algorithm>

namespace gpufence {

std::vector<GpuRef> narrowed_by_mask(const Node& node, const Environment& environment,
                                     std::vector<GpuRef> gpus) {
  const std::optional<Grant> pinned = grant_from_mask(node, environment).value_or(std::nullopt);
  if (!pinned) return gpus;
  // A kind of GPU that no mask names stays as it is.
  std::vector<GpuRef> kept = common_gpus(pinned->gpus, gpus);
  const size_t masked = kept.size();
  for (const GpuRef& ref : gpus) {
    const auto is_alike = [&](const GpuRef& other) {
      return node[other.gpu].runtime == node[ref.gpu].runtime;
    };
    if (std::none_of(kept.begin(), kept.begin() + static_cast<long>(masked), is_alike)) kept.push_back(ref);
  }
  return kept.size() < gpus.size() ? kept : gpus;
}

}  // namespace gpufence
