// GPUs of NVIDIA's own driver, from /proc/driver/nvidia.
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "node/nvidia_information.h"
#include "node/pci.h"
#include "node/vendors.h"

namespace gpufence {
namespace {

constexpr unsigned kGpuInstances = 15;
constexpr unsigned kComputeInstances = 8;

void read_information(const std::string& path, const Result<std::string>& content, Gpu& gpu) {
  if (!content) {
    gpu.problem = content.error().message;
    return;
  }
  gpu.model = field(*content, "Model", ':').value_or("");
  gpu.uuid = uuid_in_information(*content);
  const auto minor_number = parse_number<uint32_t>(field(*content, "Device Minor", ':').value_or(""));
  if (!minor_number || *minor_number > kLastNvidiaGpuMinor) {
    gpu.problem = text("{} gives no device minor", path);
    return;
  }
  gpu.nvidia_minor = NvidiaMinor{*minor_number};
  gpu.nodes.push_back({text("/dev/nvidia{}", *minor_number), {kNvidiaMajor, *minor_number}});
  if (equals_ignoring_case(field(*content, "GPU Excluded", ':').value_or(""), "yes")) {
    gpu.excluded = true;
    gpu.problem = "the driver excludes it (NVreg_ExcludedGpus)";
  }
}

// Only the driver's capability folders are read here. The instances' UUIDs need NVML.
Result<std::vector<MigInstance>> read_mig_instances(const std::string& driver, NvidiaMinor gpu) {
  std::vector<MigInstance> instances;
  const std::string folder = text("{}/capabilities/gpu{}/mig", driver, value_of(gpu));
  const auto gpu_instances = TRY(names_in(folder));
  for (const std::string& gi_name : gpu_instances) {
    const auto gi = number_after<unsigned>(gi_name, "gi");
    if (!gi || *gi >= kGpuInstances) continue;
    const auto compute_instances = TRY(names_in(text("{}/{}", folder, gi_name)));
    for (const std::string& ci_name : compute_instances) {
      const auto ci = number_after<unsigned>(ci_name, "ci");
      if (ci && *ci < kComputeInstances) instances.push_back({*gi, *ci});
    }
  }
  std::sort(instances.begin(), instances.end(), [](const MigInstance& a, const MigInstance& b) {
    return std::tie(a.gpu_instance, a.compute_instance) < std::tie(b.gpu_instance, b.compute_instance);
  });
  return instances;
}

Result<void> add_mig_instances(const std::string& driver, std::optional<uint32_t> mig_major, Gpu& gpu) {
  std::vector<MigInstance> instances = TRY(read_mig_instances(driver, *gpu.nvidia_minor));
  if (!instances.empty() && !mig_major)
    return fail("it has MIG instances, but /proc/devices has no nvidia-caps");
  for (MigInstance& instance : instances) {
    const uint32_t first = kFirstMigMinor + kMigMinorsPerGpu * value_of(*gpu.nvidia_minor) +
                           (1 + kComputeInstances) * instance.gpu_instance;
    for (const uint32_t minor_number : {first, first + 1 + instance.compute_instance}) {
      instance.nodes.push_back(
          {text("/dev/nvidia-caps/nvidia-cap{}", minor_number), {*mig_major, minor_number}});
    }
  }
  gpu.mig = std::move(instances);
  return {};
}

}  // namespace

std::optional<uint32_t> character_major(std::string_view proc_devices, std::string_view name) {
  for (const std::string_view line : lines(proc_devices)) {
    if (line.starts_with("Block")) break;
    const auto entry = cut(trim(line), ' ');
    if (entry && trim(entry->second) == name) return parse_number<uint32_t>(entry->first);
  }
  return std::nullopt;
}

Result<void> add_nvidia_gpus(Discovery& discovery) {
  const std::string driver = discovery.root + "/proc/driver/nvidia";
  const std::vector<std::string> names = TRY(names_in(driver + "/gpus"));
  if (names.empty()) return {};
  Node& node = discovery.node;
  node.mig_major = character_major(TRY(read_file(discovery.root + "/proc/devices")), "nvidia-caps");

  const auto information = read_nvidia_information(driver + "/gpus", names, discovery.recall);
  for (size_t i = 0; i < names.size(); ++i) {
    const auto pci = parse_pci_address(names[i]);
    if (!pci) continue;
    Gpu gpu{.vendor = Vendor::nvidia, .runtime = Runtime::cuda, .pci = *pci};
    gpu.sysfs = text("{}/sys/bus/pci/devices/{}", discovery.root, *pci);
    read_information(text("{}/gpus/{}/information", driver, names[i]), information[i], gpu);
    if (gpu.nvidia_minor) {
      if (auto added = add_mig_instances(driver, node.mig_major, gpu); !added)
        gpu.problem = added.error().message;
    }
    for (DrmDevice& device : discovery.drm) {
      if (device.pci != gpu.pci) continue;
      device.claimed = true;
      gpu.nodes.insert(gpu.nodes.end(), device.nodes.begin(), device.nodes.end());
    }
    node.gpus.push_back(std::move(gpu));
  }
  return {};
}

}  // namespace gpufence
