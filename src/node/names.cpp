// The part of node.h that names GPUs for people.
#include <algorithm>

#include "base/text.h"
#include "node/node.h"

namespace gpufence {

std::optional<VisibleIndex> Node::visible_index(HostIndex index) const {
  if (!(*this)[index].reachable) return std::nullopt;
  return static_cast<VisibleIndex>(std::count_if(gpus.begin(), gpus.begin() + value_of(index),
                                                 [](const Gpu& gpu) { return gpu.reachable; }));
}

std::vector<std::string> Node::ids_of(const std::vector<GpuRef>& refs) const {
  std::vector<std::string> ids;
  ids.reserve(refs.size());
  for (const GpuRef& ref : refs) ids.push_back(id_of(ref));
  return ids;
}

std::string Node::describe(const GpuRef& ref) const {
  const auto index = visible_index(ref.gpu);
  const std::string id = short_id(id_of(ref));
  return ref.mig || !index ? id : text("{} ({})", value_of(*index), id);
}

std::string Node::describe(const std::vector<GpuRef>& refs) const {
  std::vector<std::string> names;
  names.reserve(refs.size());
  for (const GpuRef& ref : refs) names.push_back(describe(ref));
  return names.empty() ? "none" : join(names, ", ");
}

std::vector<std::string> paths_of(const std::vector<DeviceNode>& nodes, std::string_view without) {
  std::vector<std::string> paths;
  paths.reserve(nodes.size());
  for (const DeviceNode& device : nodes)
    paths.emplace_back(after_prefix(device.path, without).value_or(device.path));
  return paths;
}

std::string_view name_of(Vendor vendor) {
  switch (vendor) {
    case Vendor::nvidia:
      return "nvidia";
    case Vendor::amd:
      return "amd";
    case Vendor::intel:
      return "intel";
    case Vendor::other:
      break;
  }
  return "other";
}

std::string short_id(std::string_view id) {
  constexpr size_t kShortLength = 12;
  const size_t slash = id.find('/');
  if (id.starts_with("MIG-GPU-") && slash != std::string_view::npos) {
    return text("{}{}", id.substr(0, std::min(slash, kShortLength + 4)), id.substr(slash));
  }
  const bool is_uuid = (id.starts_with("GPU-") || id.starts_with("MIG-")) && slash == std::string_view::npos;
  return std::string(is_uuid ? id.substr(0, kShortLength) : id);
}

}  // namespace gpufence
