#include "layout.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <map>

#include "base/text.h"
#include "driver/driver.h"

namespace gpufence::sim {
namespace {

constexpr unsigned kNvidiaMajor = 195;
constexpr unsigned kDrmMajor = 226;
constexpr unsigned kInfinibandMajor = 231;

using Drivers = std::multimap<unsigned, std::string>;

Drivers character_drivers(std::string_view proc_devices) {
  Drivers drivers;
  for (const std::string_view line : lines(proc_devices.substr(0, proc_devices.find("Block")))) {
    const auto parts = words(line);
    if (parts.size() != 2) continue;
    if (const auto major = parse_number<unsigned>(parts[0])) drivers.emplace(*major, parts[1]);
  }
  return drivers;
}

struct Tree {
  std::vector<Entry> entries;
  Drivers host;
  Drivers simulated;

  void file(std::string path, std::string content) {
    entries.push_back({std::move(path), S_IFREG | 0644, std::move(content)});
  }
  void link(std::string path, std::string target) {
    entries.push_back({std::move(path), S_IFLNK, std::move(target)});
  }
  void folder(std::string path, mode_t mode = 0755) { entries.push_back({std::move(path), S_IFDIR | mode}); }
  void node(const std::string& name, unsigned major, unsigned minor, mode_t mode = S_IFCHR | 0666) {
    entries.push_back({"/dev/" + name, mode, {}, makedev(major, minor)});
  }
  unsigned dynamic_major(const char* driver) {
    unsigned major = 511;
    while (host.contains(major) || simulated.contains(major)) --major;
    simulated.emplace(major, driver);
    return major;
  }
};

void add_ordinary_devices(Tree& tree) {
  tree.node("null", 1, 3);
  tree.node("zero", 1, 5);
  tree.node("full", 1, 7);
  tree.node("random", 1, 8);
  tree.node("urandom", 1, 9);
  tree.node("tty", 5, 0);
  tree.node("ptmx", 5, 2);
  tree.node("fuse", 10, 229);
  tree.node("net/tun", 10, 200);
  tree.node("loop-control", 10, 237, S_IFCHR | 0660);
  for (unsigned i = 0; i < 8; ++i) tree.node(text("loop{}", i), 7, i, S_IFBLK | 0660);
  tree.node("infiniband/uverbs0", kInfinibandMajor, 192);
  tree.simulated.emplace(kInfinibandMajor, "infiniband_verbs");
  tree.link("/dev/fd", "/proc/self/fd");
  tree.link("/dev/stdin", "/proc/self/fd/0");
  tree.link("/dev/stdout", "/proc/self/fd/1");
  tree.link("/dev/stderr", "/proc/self/fd/2");
}

// `device` is relative to /sys/devices and two folders deep.
void add_drm_node(Tree& tree, const std::string& device, const std::string& by_path, bool render,
                  unsigned minor) {
  const std::string name = text("{}{}", render ? "renderD" : "card", minor);
  const std::string folder = text("devices/{}/drm/{}", device, name);
  tree.file("/sys/" + folder + "/dev", text("{}:{}\n", kDrmMajor, minor));
  tree.file("/sys/" + folder + "/uevent",
            text("MAJOR={}\nMINOR={}\nDEVNAME=dri/{}\nDEVTYPE=drm_minor\n", kDrmMajor, minor, name));
  tree.link("/sys/" + folder + "/device", "../../.." + device.substr(device.find('/')));
  tree.link("/sys/" + folder + "/subsystem", "../../../../../class/drm");
  tree.link("/sys/class/drm/" + name, "../../" + folder);
  tree.link(text("/sys/dev/char/{}:{}", kDrmMajor, minor), "../../" + folder);
  tree.node("dri/" + name, kDrmMajor, minor);
  tree.link(text("/dev/dri/by-path/{}-{}", by_path, render ? "render" : "card"), "../" + name);
}

void add_drm_nodes(Tree& tree, const std::string& device, const std::string& by_path, const DrmMinors& drm) {
  if (!tree.simulated.contains(kDrmMajor)) {
    tree.simulated.emplace(kDrmMajor, "drm");
    tree.file("/sys/class/drm/version", "drm 1.1.0 20060810\n");
  }
  add_drm_node(tree, device, by_path, false, drm.card);
  if (drm.render) add_drm_node(tree, device, by_path, true, *drm.render);
}

void add_pci_device(Tree& tree, const Card& card) {
  const Vendor& vendor = *card.vendor;
  const std::string pci = card.pci.name();
  const std::string device = text("pci{:04x}:{:02x}/{}", card.pci.domain, card.pci.bus, pci);
  const std::string folder = "/sys/devices/" + device;
  tree.file(folder + "/uevent", text("DRIVER={}\nPCI_CLASS={:X}\nPCI_ID={:04X}:{:04X}\nPCI_SLOT_NAME={}\n",
                                     card.driver, vendor.pci_class, vendor.vendor_id, card.device_id, pci));
  tree.file(folder + "/vendor", text("0x{:04x}\n", vendor.vendor_id));
  tree.file(folder + "/device", text("0x{:04x}\n", card.device_id));
  tree.file(folder + "/class", text("0x{:06x}\n", vendor.pci_class));
  tree.file(folder + "/numa_node", text("{}\n", card.numa_node));
  tree.link(folder + "/subsystem", "../../../bus/pci");
  tree.link(folder + "/driver", "../../../bus/pci/drivers/" + card.driver);
  tree.link(text("/sys/bus/pci/drivers/{}/{}", card.driver, pci), "../../../../devices/" + device);
  tree.link("/sys/bus/pci/devices/" + pci, "../../../devices/" + device);
  if (card.is("amd")) {
    tree.file(folder + "/product_name", card.model + "\n");
    tree.file(folder + "/mem_info_vram_total", text("{}\n", uint64_t{card.memory_mib} << 20));
    tree.file(folder + "/mem_info_vram_used", "0\n");
    tree.file(folder + "/gpu_busy_percent", "0\n");
  }
  if (!card.drm.empty()) add_drm_nodes(tree, device, "pci-" + pci, card.drm[0]);
}

void add_kfd_node(Tree& tree, unsigned number, const Card* card, unsigned partition) {
  const std::string folder = text("/sys/devices/virtual/kfd/kfd/topology/nodes/{}/", number);
  std::string properties = text("cpu_cores_count {}\nsimd_count {}\nmem_banks_count 1\ncaches_count 1\n",
                                card ? 0 : 64, card ? 1216 / card->partitions : 0);
  if (card) {
    const PciAddress& pci = card->pci;
    properties += text(
        "gfx_target_version 90402\nvendor_id {}\ndevice_id {}\nlocation_id {}\ndomain {}\n"
        "drm_render_minor {}\nhive_id 0\nunique_id {}\nnum_xcc {}\n",
        card->vendor->vendor_id, card->device_id, pci.bus << 8 | pci.device << 3 | pci.function | partition,
        pci.domain, card->drm[partition].render.value_or(0), stable_hash(pci.name() + " unique id"),
        8 / card->partitions);
    properties +=
        "max_waves_per_simd 8\nlds_size_in_kb 64\nwave_front_size 64\narray_count 4\nsimd_arrays_per_engine "
        "1\n"
        "cu_per_simd_array 10\nsimd_per_cu 4\nmax_slots_scratch_cu 32\ncapability 8192\n";
  } else {
    properties += "gfx_target_version 0\nvendor_id 0\ndevice_id 0\nlocation_id 0\ndomain 0\n";
    properties += "drm_render_minor 0\nhive_id 0\n";
  }
  tree.file(folder + "properties", properties);
  tree.file(folder + "mem_banks/0/properties",
            text("heap_type {}\nsize_in_bytes {}\n", card ? 1 : 0,
                 uint64_t{card ? card->memory_mib / card->partitions : 65536} << 20));
  // With no cache here, ROCm would look for this CPU among the machine's own.
  tree.file(folder + "caches/0/properties", text("level 1\nsize 32\ntype {}\n", card ? 9 : 5));
  tree.file(folder + "gpu_id", text("{}\n", card ? 20000 + number : 0));
  tree.file(folder + "name", card ? "ip discovery\n" : "\n");
}

void add_amd_driver(Tree& tree, const NodeSpec& node) {
  const unsigned major = tree.dynamic_major("kfd");
  tree.node("kfd", major, 0);
  tree.file("/sys/devices/virtual/kfd/kfd/dev", text("{}:0\n", major));
  tree.file("/sys/devices/virtual/kfd/kfd/topology/generation_id", "1\n");
  tree.file("/sys/devices/virtual/kfd/kfd/topology/system_properties",
            "platform_oem 0\nplatform_id 0\nplatform_rev 0\n");
  tree.link("/sys/class/kfd/kfd", "../../devices/virtual/kfd/kfd");

  unsigned number = 0;
  for (const Card& card : node.cards) {
    while (number <= card.numa_node) add_kfd_node(tree, number++, nullptr, 0);
  }
  unsigned platform_devices = 0;
  for (const Card& card : node.cards) {
    if (!card.is("amd")) continue;
    for (unsigned i = 0; i < card.partitions; ++i) add_kfd_node(tree, number++, &card, i);
    for (size_t i = 1; i < card.drm.size(); ++i) {
      const std::string name = text("amdgpu_xcp_{}", platform_devices++);
      tree.file("/sys/devices/platform/" + name + "/uevent", "MODALIAS=platform:" + name + "\n");
      tree.link("/sys/devices/platform/" + name + "/subsystem", "../../../bus/platform");
      add_drm_nodes(tree, "platform/" + name, "platform-" + name, card.drm[i]);
    }
  }
}

void add_capability(Tree& tree, const std::string& name, unsigned major, unsigned minor) {
  tree.file("/proc/driver/nvidia/capabilities/" + name,
            text("DeviceFileMinor: {}\nDeviceFileMode: 438\nDeviceFileModify: 1\n", minor));
  tree.node(text("nvidia-caps/nvidia-cap{}", minor), major, minor);
}

// The driver lists every instance that could exist, on at least 32 GPUs.
std::string mig_minors(unsigned gpus) {
  std::string table = "config 1\nmonitor 2\n";
  for (unsigned gpu = 0; gpu < std::max(gpus, 32U); ++gpu) {
    for (unsigned gi = 0; gi < 15; ++gi) {
      const unsigned minor = gpu_instance_minor(gpu, gi);
      table += text("gpu{}/gi{}/access {}\n", gpu, gi, minor);
      for (unsigned ci = 0; ci < 8; ++ci)
        table += text("gpu{}/gi{}/ci{}/access {}\n", gpu, gi, ci, minor + 1 + ci);
    }
  }
  return table;
}

// Returns the GPU's lines of the stand-in driver's state.
std::string add_nvidia_gpu(Tree& tree, const NodeSpec& node, const Card& card, unsigned caps_major) {
  tree.node(text("nvidia{}", card.minor), kNvidiaMajor, card.minor);
  tree.file(text("/proc/driver/nvidia/gpus/{}/information", card.pci.name()),
            text("Model: \t\t {}\nIRQ:   \t\t {}\nGPU UUID: \t {}\nVideo BIOS: \t 92.00.9e.00.02\n"
                 "Bus Type: \t PCIe\nDMA Size: \t 47 bits\nDMA Mask: \t 0x7fffffffffff\nBus Location: \t {}\n"
                 "Device Minor: \t {}\nGPU Firmware: \t {}\nGPU Excluded:\t No\n",
                 card.model, 100 + card.minor, card.uuid, card.pci.name(), card.minor, node.driver_version));
  tree.folder(text("/proc/driver/nvidia/capabilities/gpu{}/mig", card.minor));
  std::string state = text("gpu {} {} {} {} {} {}\n", card.uuid, card.pci.name(), card.minor,
                           card.mig ? "mig" : "whole", card.memory_mib, card.model);
  for (const MigInstance& instance : card.mig.value_or(std::vector<MigInstance>{})) {
    const std::string folder = text("gpu{}/mig/gi{}", card.minor, instance.gi);
    const unsigned minor = gpu_instance_minor(card.minor, instance.gi);
    add_capability(tree, folder + "/access", caps_major, minor);
    add_capability(tree, text("{}/ci{}/access", folder, instance.ci), caps_major, minor + 1 + instance.ci);
    state += text("mig {} {} {} {} {} {} MIG {}\n", instance.uuid, card.uuid, instance.gi, instance.ci,
                  instance.memory_mib, card.model, instance.profile);
  }
  return state;
}

void add_nvidia_driver(Tree& tree, const NodeSpec& node) {
  for (const char* name : {"nvidia", "nvidia-modeset", "nvidiactl"})
    tree.simulated.emplace(kNvidiaMajor, name);
  const unsigned uvm_major = tree.dynamic_major("nvidia-uvm");
  tree.dynamic_major("nvidia-caps-imex-channels");
  const unsigned caps_major = tree.dynamic_major("nvidia-caps");
  tree.node("nvidiactl", kNvidiaMajor, 255);
  tree.node("nvidia-modeset", kNvidiaMajor, 254);
  tree.node("nvidia-uvm", uvm_major, 0);
  tree.node("nvidia-uvm-tools", uvm_major, 1);
  // Without these, NVIDIA's libraries would have root run the machine's modprobe.
  for (const char* name : {"nvidia", "nvidia_uvm", "nvidia_modeset"})
    tree.file(text("/sys/module/{}/initstate", name), "live\n");
  tree.file("/proc/driver/nvidia/version",
            text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  {}  Thu Jan  1 00:00:00 UTC 1970\n"
                 "GCC version:  simulated by gpufence-sim\n",
                 node.driver_version));
  tree.file("/proc/driver/nvidia/params",
            "ResmanDebugLevel: 4294967295\nModifyDeviceFiles: 1\nDeviceFileUID: 0\nDeviceFileGID: 0\n"
            "DeviceFileMode: 438\nExcludedGpus: \"\"\n");

  std::string state = text("driver {}\n", node.driver_version);
  unsigned minors = 0;
  for (const Card& card : node.cards) {
    if (!card.is("nvidia")) continue;
    state += add_nvidia_gpu(tree, node, card, caps_major);
    minors = std::max(minors, card.minor + 1);
  }
  tree.file(STAND_IN_STATE, state);
  tree.file("/proc/driver/nvidia-caps/mig-minors", mig_minors(minors));
}

std::string proc_devices(const Tree& tree, std::string_view host_devices) {
  Drivers drivers = tree.simulated;
  for (const auto& [major, name] : tree.host) {
    const bool gpu = name.starts_with("nvidia") || name == "drm" || name == "kfd";
    if (!gpu && !tree.simulated.contains(major)) drivers.emplace(major, name);
  }
  std::string content = "Character devices:\n";
  for (const auto& [major, name] : drivers) content += text("{:3} {}\n", major, name);
  return text("{}\n{}", content,
              host_devices.substr(std::min(host_devices.find("Block"), host_devices.size())));
}

}  // namespace

std::vector<Entry> lay_out(const NodeSpec& node, std::string_view host_devices) {
  Tree tree{{}, character_drivers(host_devices)};
  tree.folder("/run/gpufence");
  tree.folder("/run/lock", 01777);
  tree.folder("/etc/gpufence");
  add_ordinary_devices(tree);
  for (const Card& card : node.cards) add_pci_device(tree, card);
  if (node.has("nvidia")) add_nvidia_driver(tree, node);
  if (node.has("amd")) add_amd_driver(tree, node);
  tree.file(kProcDevicesPath, proc_devices(tree, host_devices));
  return std::move(tree.entries);
}

bool has_real_gpu_driver(std::string_view host_devices) {
  const Drivers drivers = character_drivers(host_devices);
  return drivers.contains(kNvidiaMajor) || drivers.contains(kDrmMajor);
}

}  // namespace gpufence::sim
