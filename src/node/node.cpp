#include "node/node.h"

#include "base/format.h"
#include "base/text.h"

namespace gpufence {
namespace {

std::string instance_suffix(const MigInstance& instance) {
  return text("/{}/{}", instance.gpu_instance, instance.compute_instance);
}

}  // namespace

std::vector<GpuRef> Node::whole_gpus() const {
  std::vector<GpuRef> refs;
  for (unsigned i = 0; i < gpus.size(); ++i) refs.push_back({HostIndex{i}});
  return refs;
}

bool Node::reaches(const GpuRef& ref) const {
  const Gpu& gpu = (*this)[ref.gpu];
  return ref.mig ? gpu.mig[*ref.mig].reachable : gpu.reachable;
}

std::optional<VisibleIndex> Node::visible_index(HostIndex index) const {
  if (!(*this)[index].reachable) return std::nullopt;
  return static_cast<VisibleIndex>(std::count_if(gpus.begin(), gpus.begin() + value_of(index),
                                                 [](const Gpu& gpu) { return gpu.reachable; }));
}

std::string Node::id_of(const GpuRef& ref) const {
  const Gpu& gpu = (*this)[ref.gpu];
  if (!ref.mig) return gpu.id();
  const MigInstance& instance = gpu.mig[*ref.mig];
  return instance.uuid.empty() ? "MIG-" + gpu.id() + instance_suffix(instance) : instance.uuid;
}

std::vector<std::string> Node::ids_of(const std::vector<GpuRef>& refs) const {
  std::vector<std::string> ids;
  ids.reserve(refs.size());
  for (const GpuRef& ref : refs) ids.push_back(id_of(ref));
  return ids;
}

std::string Node::address_of(const GpuRef& ref) const {
  const Gpu& gpu = (*this)[ref.gpu];
  return ref.mig ? gpu.address + instance_suffix(gpu.mig[*ref.mig]) : gpu.address;
}

std::vector<std::string> Node::addresses_of(const std::vector<GpuRef>& refs) const {
  std::vector<std::string> addresses;
  addresses.reserve(refs.size());
  for (const GpuRef& ref : refs) addresses.push_back(address_of(ref));
  return addresses;
}

std::optional<GpuRef> Node::at_address(std::string_view address) const {
  for (unsigned i = 0; i < gpus.size(); ++i) {
    const auto rest = after_prefix(address, gpus[i].address);
    if (!rest) continue;
    if (rest->empty()) return GpuRef{HostIndex{i}};
    for (size_t m = 0; m < gpus[i].mig.size(); ++m) {
      if (*rest == instance_suffix(gpus[i].mig[m])) return GpuRef{HostIndex{i}, m};
    }
  }
  return std::nullopt;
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

std::vector<DeviceNode> Node::nodes_of(const GpuRef& ref) const {
  const Gpu& gpu = (*this)[ref.gpu];
  std::vector<DeviceNode> nodes = gpu.nodes;
  if (ref.mig) nodes.resize(1);
  for (size_t m = 0; m < gpu.mig.size(); ++m) {
    if (ref.mig && *ref.mig != m) continue;
    for (const DeviceNode& capability : gpu.mig[m].nodes) {
      const auto same = [&](const DeviceNode& other) { return other.number == capability.number; };
      if (std::none_of(nodes.begin(), nodes.end(), same)) nodes.push_back(capability);
    }
  }
  return nodes;
}

std::vector<GpuRef> Node::smallest_parts(const std::vector<GpuRef>& refs) const {
  std::vector<GpuRef> parts;
  for (const GpuRef& ref : refs) {
    const size_t instances = ref.mig ? 0 : (*this)[ref.gpu].mig.size();
    if (instances == 0) parts.push_back(ref);
    for (size_t m = 0; m < instances; ++m) parts.push_back({ref.gpu, m});
  }
  return parts;
}

std::vector<GpuRef> common_gpus(const std::vector<GpuRef>& wanted, const std::vector<GpuRef>& allowed) {
  std::vector<GpuRef> common;
  for (const GpuRef& want : wanted) {
    for (const GpuRef& allow : allowed) {
      if (want.gpu != allow.gpu || (want.mig && allow.mig && want.mig != allow.mig)) continue;
      const GpuRef& smaller = want.mig ? want : allow;
      if (!contains(common, smaller)) common.push_back(smaller);
    }
  }
  return common;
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

Result<std::vector<GpuRef>> gpus_at(const Node& node, const std::vector<std::string>& addresses) {
  constexpr size_t kLongestShown = 64;
  std::vector<GpuRef> refs;
  for (const std::string& address : addresses) {
    const auto ref = node.at_address(address);
    if (!ref)
      return fail("the GPU at {} no longer exists", address.substr(0, kLongestShown)).with_code(kNoSuchGpu);
    if (!contains(refs, *ref)) refs.push_back(*ref);
  }
  return refs;
}

}  // namespace gpufence
