// DRM devices, and the GPUs among them that no vendor's own driver files describe.
#include <unistd.h>

#include <unordered_map>

#include "base/files.h"
#include "base/text.h"
#include "node/pci.h"
#include "node/vendors.h"

namespace gpufence {
namespace {

// The entry is a link that ends in DEVICE/drm/NAME, so one system call names the device.
Result<DrmDevice> device_of(const std::string& folder, const std::string& name, int folder_fd) {
  const Result<std::string> target = read_link(name, folder_fd);
  if (!target && target.error().code != EINVAL) return Error(target.error()).context(folder);
  if (!target) {  // a copy of sysfs that did not keep its links
    const std::string sysfs = text("{}/{}/device", folder, name);
    const std::string uevent = read_file(sysfs + "/uevent").value_or("");
    return DrmDevice{sysfs, parse_pci_address(field(uevent, "PCI_SLOT_NAME", '=').value_or("")).value_or("")};
  }
  std::string_view device = parent_path(*target);
  if (base_name(device) == "drm") device = parent_path(device);
  if (base_name(device).starts_with("virtio") && parse_pci_address(base_name(parent_path(device)))) {
    device = parent_path(device);
  }
  return DrmDevice{device.starts_with('/') ? std::string(device) : text("{}/{}", folder, device),
                   parse_pci_address(base_name(device)).value_or("")};
}

Vendor vendor_of(std::string_view pci_id) {
  if (pci_id.starts_with("10de:")) return Vendor::nvidia;
  if (pci_id.starts_with("1002:")) return Vendor::amd;
  return pci_id.starts_with("8086:") ? Vendor::intel : Vendor::other;
}

Gpu gpu_of(const std::string& root, const DrmDevice& device) {
  Gpu gpu{.pci = device.pci, .address = std::string(base_name(device.sysfs)), .sysfs = device.sysfs};
  gpu.nodes = device.nodes;
  const Result<std::string> uevent = read_file(device.sysfs + "/uevent");
  if (!uevent) {
    gpu.problem = uevent.error().message;
    return gpu;
  }
  const std::string pci_id = lower(field(*uevent, "PCI_ID", '=').value_or(""));
  gpu.vendor = vendor_of(pci_id);
  gpu.runtime = gpu.vendor == Vendor::intel ? Runtime::level_zero : Runtime::none;
  const std::string_view driver = field(*uevent, "DRIVER", '=').value_or("");
  gpu.model = trim(text("{} {}", driver, pci_id));
  // A container may hide the driver's files of the GPUs that it cannot open, and that is no fault.
  if (driver == "nvidia" && access((root + gpu.nodes.front().path).c_str(), R_OK | W_OK) == 0) {
    gpu.problem = "its driver is NVIDIA's, but /proc/driver/nvidia/gpus does not list it";
  }
  return gpu;
}

}  // namespace

Result<std::vector<DrmDevice>> read_drm_devices(const std::string& root) {
  const std::string folder = root + "/sys/class/drm";
  const std::vector<std::string> names = TRY(names_in(folder));
  std::vector<DrmDevice> devices;
  if (names.empty()) return devices;
  const Fd folder_fd = TRY(open_directory(folder));
  std::unordered_map<std::string, size_t> positions;
  for (const std::string& name : names) {
    const auto render = number_after<uint32_t>(name, "renderD");
    const auto minor_number = render ? render : number_after<uint32_t>(name, "card");
    if (!minor_number || *minor_number > kLastMinor) continue;  // connectors, "version"
    DrmDevice found = TRY(device_of(folder, name, folder_fd.get()));
    const auto [position, is_new] =
        positions.emplace(found.pci.empty() ? found.sysfs : found.pci, devices.size());
    if (is_new) devices.push_back(std::move(found));
    DrmDevice& device = devices[position->second];
    device.nodes.insert(render ? device.nodes.begin() : device.nodes.end(),
                        {"/dev/dri/" + name, {kDrmMajor, *minor_number}});
    device.renders = device.renders || render;
  }
  return devices;
}

Result<void> add_remaining_drm_gpus(Discovery& discovery) {
  Node& node = discovery.node;
  for (const DrmDevice& device : discovery.drm) {
    if (device.claimed) continue;
    const std::string_view name = base_name(device.sysfs);
    if (name.starts_with("amdgpu_xcp")) {  // a partition that is switched off, or that a fence hides
      node.strays.insert(node.strays.end(), device.nodes.begin(), device.nodes.end());
    } else if (!device.renders || name == "vgem") {
      node.displays.insert(node.displays.end(), device.nodes.begin(), device.nodes.end());
    } else {
      node.gpus.push_back(gpu_of(discovery.root, device));
    }
  }
  return {};
}

}  // namespace gpufence
