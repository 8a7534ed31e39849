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

std::string Node::id_of(const GpuRef& ref) const {
  const Gpu& gpu = (*this)[ref.gpu];
  if (!ref.mig) return gpu.id();
  const MigInstance& instance = gpu.mig[*ref.mig];
  return instance.uuid.empty() ? "MIG-" + gpu.id() + instance_suffix(instance) : instance.uuid;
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
