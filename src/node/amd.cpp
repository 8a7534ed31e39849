// AMD GPUs and their partitions, from the KFD topology. The render node is the GPU; /dev/kfd is shared.
#include <unordered_map>

#include "base/files.h"
#include "base/text.h"
#include "node/pci.h"
#include "node/vendors.h"

namespace gpufence {
namespace {

struct KfdProperties {
  std::optional<uint64_t> render_minor, location, domain, unique_id, target, device_id;
};

KfdProperties parse_properties(std::string_view content) {
  KfdProperties properties;
  for (const std::string_view line : lines(content)) {
    const auto entry = cut(trim(line), ' ');
    if (!entry) continue;
    const auto take = [&](std::string_view key, std::optional<uint64_t>& value) {
      if (entry->first == key) value = parse_number<uint64_t>(trim(entry->second));
    };
    take("drm_render_minor", properties.render_minor);
    take("location_id", properties.location);
    take("domain", properties.domain);
    take("unique_id", properties.unique_id);
    take("gfx_target_version", properties.target);
    take("device_id", properties.device_id);
  }
  return properties;
}

Gpu gpu_of(const KfdProperties& properties, unsigned kfd_node, const std::string& root) {
  const auto location = static_cast<unsigned>(*properties.location);
  const auto domain = static_cast<unsigned>(properties.domain.value_or(0));
  const unsigned bus = location >> 8 & 0xff;
  const unsigned device = location >> 3 & 0x1f;
  Gpu gpu{
      .vendor = Vendor::amd, .runtime = Runtime::rocm, .pci = pci_address(domain, bus, device, location & 7)};
  gpu.sysfs = text("{}/sys/bus/pci/devices/{}", root, pci_address(domain, bus, device, 0));
  gpu.kfd_node = kfd_node;
  if (properties.unique_id.value_or(0) != 0) gpu.uuid = text("GPU-{:016x}", *properties.unique_id);
  gpu.model = text("amdgpu 1002:{:04x}", properties.device_id.value_or(0));
  if (const uint64_t target = properties.target.value_or(0); target != 0) {
    gpu.model += text(" gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100);
  }
  const auto render = static_cast<uint32_t>(*properties.render_minor);
  gpu.nodes.push_back({text("/dev/dri/renderD{}", render), {kDrmMajor, render}});
  return gpu;
}

// Partitions of one card share its unique_id, so none of them has a UUID of its own. A fence can hide a
// partition's siblings, and its id must be the same inside as outside: where any GPU is hidden, a card
// with partition devices counts as cut up.
void drop_shared_uuids(std::vector<Gpu>& gpus, const std::vector<DrmDevice>& drm, bool some_are_hidden) {
  std::unordered_map<std::string, int> uses;
  for (const Gpu& gpu : gpus) ++uses[gpu.uuid];
  const auto is_partition = [](const DrmDevice& device) {
    return base_name(device.sysfs).starts_with("amdgpu_xcp");
  };
  const bool may_be_cut = some_are_hidden && std::any_of(drm.begin(), drm.end(), is_partition);
  for (Gpu& gpu : gpus) {
    const bool shared = uses[gpu.uuid] > 1;
    const std::string mode =
        may_be_cut && !shared ? read_file(gpu.sysfs + "/current_compute_partition").value_or("?") : "SPX";
    if (shared || trim(mode) != "SPX") gpu.uuid.clear();
  }
}

}  // namespace

Result<void> add_amd_gpus(Discovery& discovery) {
  const std::string folder = discovery.root + "/sys/class/kfd/kfd/topology/nodes";
  const std::vector<std::string> names = TRY(names_in(folder));
  if (names.empty()) return {};
  std::unordered_map<uint32_t, DrmDevice*> by_render_minor;
  for (DrmDevice& device : discovery.drm) by_render_minor[device.nodes.front().number.minor_number] = &device;

  // Walking the whole path for each of hundreds of partitions would cost more than reading their files.
  const Fd folder_fd = TRY(open_directory(folder));
  std::vector<Gpu> gpus;
  gpus.reserve(names.size());
  bool some_are_hidden = false;
  for (const std::string& name : names) {
    const auto kfd_node = parse_number<unsigned>(name);
    if (!kfd_node) continue;
    const std::string path = name + "/properties";
    Result<std::string> content = read_file(path, kDefaultFileLimit, folder_fd.get());
    // The driver answers EPERM for a GPU that a device cgroup denies. Its DRM nodes are still found.
    if (!content && content.error().code == EPERM) {
      some_are_hidden = true;
      continue;
    }
    // Any other gap would shift ROCm's numbers, and a mask would then name the wrong GPU.
    if (!content)
      return fail("cannot read {}/{}: {}", folder, path, errno_text(content.error().code))
          .with_code(content.error().code);
    const KfdProperties properties = parse_properties(*content);
    if (!properties.location) return fail("{}/{} gives no location_id", folder, path);
    if (*properties.location != 0 && !properties.render_minor)
      return fail("{}/{} gives no drm_render_minor", folder, path);
    const uint64_t render = properties.render_minor.value_or(0);
    if (render == 0 || render > kLastMinor) continue;  // a CPU
    Gpu& gpu = gpus.emplace_back(gpu_of(properties, *kfd_node, discovery.root));
    if (const auto device = by_render_minor.find(static_cast<uint32_t>(render));
        device != by_render_minor.end()) {
      device->second->claimed = true;
      gpu.nodes = device->second->nodes;
    }
  }
  drop_shared_uuids(gpus, discovery.drm, some_are_hidden);
  discovery.node.gpus.reserve(discovery.node.gpus.size() + gpus.size());
  for (Gpu& gpu : gpus) discovery.node.gpus.push_back(std::move(gpu));
  return {};
}

}  // namespace gpufence
