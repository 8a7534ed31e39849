// What discovery's parts share. Each vendor's file adds its GPUs and claims their DRM devices.
#pragma once

#include "node/discover.h"

namespace gpufence {

// The nodes in /sys/class/drm that belong to one device.
struct DrmDevice {
  std::string sysfs;
  std::string pci;                // empty where it is not on PCI
  std::vector<DeviceNode> nodes;  // render nodes first
  bool renders = false;
  bool claimed = false;
};

struct Discovery {
  std::string root;
  Recall recall;
  std::vector<DrmDevice> drm;
  Node node;
};

Result<std::vector<DrmDevice>> read_drm_devices(const std::string& root);

Result<void> add_nvidia_gpus(Discovery& discovery);
Result<void> add_amd_gpus(Discovery& discovery);
// Intel's GPUs and whatever else has a render node. Must come last.
Result<void> add_remaining_drm_gpus(Discovery& discovery);

// The major number of a character device in the text of /proc/devices.
std::optional<uint32_t> character_major(std::string_view proc_devices, std::string_view name);

}  // namespace gpufence
