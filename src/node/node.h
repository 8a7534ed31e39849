// The inventory: which GPUs and device nodes this machine has.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpufence {

// Four numbers name a GPU, and all four differ on ordinary machines.
enum class HostIndex : unsigned {};          // among all of the machine's GPUs, in PCI order
enum class NvidiaMinor : unsigned {};        // the N of /dev/nvidiaN
enum class SchedulerPosition : unsigned {};  // in a scheduler's own list
enum class VisibleIndex : unsigned {};       // among the GPUs that a process can reach, in PCI order

template <typename Number>
constexpr unsigned value_of(Number number) {
  return static_cast<unsigned>(number);
}

inline constexpr uint32_t kNvidiaMajor = 195;
inline constexpr uint32_t kLastNvidiaGpuMinor = 253;  // then nvidia-modeset and nvidiactl
inline constexpr uint32_t kDrmMajor = 226;
inline constexpr uint32_t kLastMinor = (1U << 20) - 1;
// Each of 32 GPUs has a block of MIG capability minors; those outside the blocks belong to no GPU.
inline constexpr uint32_t kFirstMigMinor = 3;
inline constexpr uint32_t kMigMinorsPerGpu = 135;
inline constexpr uint32_t kLastMigMinor = kFirstMigMinor + 32 * kMigMinorsPerGpu - 1;

// Of a character device.
struct DeviceNumber {
  uint32_t major_number = 0;
  uint32_t minor_number = 0;

  bool operator==(const DeviceNumber&) const = default;
};

struct DeviceNode {
  std::string path;
  DeviceNumber number;
};

struct MigInstance {
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
  std::string uuid;               // from NVML; empty until it has been asked
  std::string model;              // likewise, such as "NVIDIA A100-SXM4-40GB MIG 1g.5gb"
  std::vector<DeviceNode> nodes;  // its two capability nodes
  bool reachable = false;
  bool guarded = false;  // as in Gpu
};

enum class Vendor { nvidia, amd, intel, other };
// The library that computes on a GPU, which decides the mask that counts it.
enum class Runtime { cuda, rocm, level_zero, none };

struct Gpu {
  Vendor vendor = Vendor::other;
  Runtime runtime = Runtime::none;
  std::string pci;      // "0000:0a:00.0"; empty for a GPU that is not on PCI
  std::string address;  // unique on this machine, and known without NVML: `pci` wherever that is unique
  std::string uuid;     // empty where it has none of its own
  std::string model;
  std::string sysfs;              // the device's folder
  std::vector<DeviceNode> nodes;  // the one that compute work opens comes first
  std::optional<NvidiaMinor> nvidia_minor;
  std::optional<unsigned> kfd_node;  // ROCm counts GPUs in this order, not in PCI order
  std::vector<MigInstance> mig;
  std::string problem;           // why it cannot be given to anyone; usually empty
  bool excluded = false;         // the driver was told to leave it alone, so no runtime counts it
  bool reachable = false;        // by the process that looked, or would be but for the guard
  bool guarded = false;          // only the guard keeps that process from opening it now; see guard_notice.h
  std::optional<int> numa_node;  // read only by whoever chooses among GPUs

  const std::string& id() const { return uuid.empty() ? address : uuid; }
};

// What can be granted: a whole GPU, or one MIG instance of it.
struct GpuRef {
  HostIndex gpu{};
  std::optional<size_t> mig;  // a position in Gpu::mig

  bool operator==(const GpuRef&) const = default;
};

struct Node {
  std::vector<Gpu> gpus;  // in PCI order
  std::optional<uint32_t> mig_major;
  std::vector<DeviceNode> displays;  // DRM nodes that are not a GPU's, such as a board's display controller
  std::vector<DeviceNode> strays;    // DRM nodes of a GPU driver that no usable GPU claims

  const Gpu& operator[](HostIndex index) const { return gpus[value_of(index)]; }
  std::vector<GpuRef> whole_gpus() const;
  bool reaches(const GpuRef& ref) const;
  std::optional<VisibleIndex> visible_index(HostIndex index) const;

  // The public name: a UUID, or an address where there is none.
  std::string id_of(const GpuRef& ref) const;
  std::vector<std::string> ids_of(const std::vector<GpuRef>& refs) const;
  // For records: Gpu::address, followed for a MIG instance by "/GI/CI".
  std::string address_of(const GpuRef& ref) const;
  std::vector<std::string> addresses_of(const std::vector<GpuRef>& refs) const;
  std::optional<GpuRef> at_address(std::string_view address) const;
  // For messages: "2 (GPU-35a012ac)", "MIG-7089d0f3", or with several "2 (...), 3 (...)", or "none".
  std::string describe(const GpuRef& ref) const;
  std::string describe(const std::vector<GpuRef>& refs) const;

  // Every node that `ref` needs or owns. A MIG instance shares the first with its siblings.
  std::vector<DeviceNode> nodes_of(const GpuRef& ref) const;
  // `refs`, with each GPU that is cut into MIG instances replaced by those.
  std::vector<GpuRef> smallest_parts(const std::vector<GpuRef>& refs) const;
};

// The part of `wanted` that `allowed` covers, in the order of `wanted`. A whole GPU covers its instances.
std::vector<GpuRef> common_gpus(const std::vector<GpuRef>& wanted, const std::vector<GpuRef>& allowed);

// Each loses the prefix `without`, where it has it.
std::vector<std::string> paths_of(const std::vector<DeviceNode>& nodes, std::string_view without = "");

std::string_view name_of(Vendor vendor);
// "GPU-24a2cfec" for a UUID; any other id as it is.
std::string short_id(std::string_view id);

// The code of an Error about a name that is well formed, but belongs to no GPU of this node.
inline constexpr int kNoSuchGpu = ENXIO;

// The GPUs that a record names, as Node::address_of gave them; each once.
Result<std::vector<GpuRef>> gpus_at(const Node& node, const std::vector<std::string>& addresses);

}  // namespace gpufence
