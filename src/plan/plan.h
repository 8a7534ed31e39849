// The plan: which device numbers a fence closes so that a process has exactly some GPUs. No I/O.
#pragma once

#include "node/node.h"

namespace gpufence {

enum class FenceKind { cgroup2, cgroup1, private_dev, landlock, env };
// As in GPUFENCE_FENCE.
std::string_view name_of(FenceKind kind);
std::optional<FenceKind> fence_named(std::string_view name);

// Character devices of one major number; both ends are included.
struct DeviceRange {
  uint32_t major_number, first, last;

  bool operator==(const DeviceRange&) const = default;
};

struct Plan {
  // Every number that a GPU could have, less those granted and those known not to be a GPU's. So a GPU
  // that could not be read, or that appears later, is closed too. Sorted, and without overlaps.
  std::vector<DeviceRange> closed;
  // The part of `closed` that a mechanism without ranges names one by one: every known node, and the
  // numbers that a driver hands out next.
  std::vector<DeviceRange> closed_nearby;

  std::vector<DeviceNode> closed_nodes;  // the known nodes in `closed`
  std::vector<DeviceNode> needed_nodes;  // without these the granted GPUs cannot compute

  std::vector<std::string> granted;  // by address, for the service to make the same plan

  bool closes(DeviceNumber number) const;
  // Equal for plans that close the same devices.
  std::string fingerprint() const;
};

Plan make_plan(const Node& node, const std::vector<GpuRef>& granted);

}  // namespace gpufence
