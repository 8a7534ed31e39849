#include "plan/plan.h"

#include <array>
#include <tuple>

#include "base/format.h"
#include "base/text.h"

namespace gpufence {
namespace {

constexpr std::array<std::string_view, 5> kFenceNames{"cgroup2", "cgroup1", "namespace", "landlock", "env"};
// Render minors start at 128, and older kernels stop at 255. Newer ones hand out the lowest free minor.
constexpr uint32_t kUsualLastDrmMinor = 255;
constexpr uint32_t kSpareDrmMinors = 64;

using Ranges = std::vector<DeviceRange>;

DeviceRange range_of(const DeviceNode& device) {
  return {device.number.major_number, device.number.minor_number, device.number.minor_number};
}

void sort_ranges(Ranges& ranges) {
  std::sort(ranges.begin(), ranges.end(), [](const DeviceRange& a, const DeviceRange& b) {
    return std::tie(a.major_number, a.first) < std::tie(b.major_number, b.first);
  });
}

// `holes` is sorted.
Ranges subtract(const Ranges& ranges, const Ranges& holes) {
  Ranges left;
  for (DeviceRange range : ranges) {
    for (const DeviceRange& hole : holes) {
      if (hole.major_number != range.major_number || hole.last < range.first || hole.first > range.last)
        continue;
      if (hole.first > range.first) left.push_back({range.major_number, range.first, hole.first - 1});
      range.first = hole.last + 1;
    }
    if (range.first <= range.last) left.push_back(range);
  }
  sort_ranges(left);
  return left;
}

std::optional<DeviceRange> mig_block(const Node& node, const Gpu& gpu) {
  if (!node.mig_major || !gpu.nvidia_minor) return std::nullopt;
  const uint32_t first = kFirstMigMinor + kMigMinorsPerGpu * value_of(*gpu.nvidia_minor);
  if (first > kLastMigMinor) return std::nullopt;
  return DeviceRange{*node.mig_major, first, first + kMigMinorsPerGpu - 1};
}

Ranges open_ranges(const Node& node, const std::vector<GpuRef>& granted) {
  Ranges open;
  for (const DeviceNode& display : node.displays) open.push_back(range_of(display));
  for (const GpuRef& ref : granted) {
    for (const DeviceNode& device : node.nodes_of(ref)) open.push_back(range_of(device));
    // Whoever has the whole GPU also has the instances that are made on it later.
    if (const auto block = mig_block(node, node[ref.gpu]); block && !ref.mig) open.push_back(*block);
  }
  sort_ranges(open);
  return open;
}

Ranges nearby_ranges(const Node& node, const std::vector<DeviceNode>& known) {
  uint32_t last_drm = kUsualLastDrmMinor;
  for (const DeviceNode& device : known) {
    if (device.number.major_number != kDrmMajor) continue;
    last_drm = std::max(last_drm, std::min(kLastMinor, device.number.minor_number + kSpareDrmMinors));
  }
  Ranges nearby{{kNvidiaMajor, 0, kLastNvidiaGpuMinor}, {kDrmMajor, 0, last_drm}};
  // The capabilities of a GPU with no instances are left out: they give nothing without its own node.
  for (const Gpu& gpu : node.gpus) {
    if (const auto block = mig_block(node, gpu); block && !gpu.mig.empty()) nearby.push_back(*block);
  }
  return nearby;
}

}  // namespace

std::string_view name_of(FenceKind kind) {
  return kFenceNames[static_cast<size_t>(kind)];
}

std::optional<FenceKind> fence_named(std::string_view name) {
  const auto* found = std::find(kFenceNames.begin(), kFenceNames.end(), name);
  return found == kFenceNames.end() ? std::nullopt
                                    : std::optional(static_cast<FenceKind>(found - kFenceNames.begin()));
}

bool Plan::closes(DeviceNumber number) const {
  const auto range = std::partition_point(closed.begin(), closed.end(), [&](const DeviceRange& candidate) {
    return std::tie(candidate.major_number, candidate.last) <
           std::tie(number.major_number, number.minor_number);
  });
  return range != closed.end() && range->major_number == number.major_number &&
         range->first <= number.minor_number;
}

std::string Plan::fingerprint() const {
  std::string numbers;
  for (const Ranges* ranges : {&closed, &closed_nearby}) {
    for (const DeviceRange& range : *ranges)
      numbers += text("{}:{}-{},", range.major_number, range.first, range.last);
  }
  return text("{:016x}", stable_hash(numbers));
}

Plan make_plan(const Node& node, const std::vector<GpuRef>& granted) {
  std::vector<DeviceNode> known = node.strays;
  for (const GpuRef& ref : node.whole_gpus()) {
    for (DeviceNode& device : node.nodes_of(ref)) known.push_back(std::move(device));
  }
  Ranges guarded{{kNvidiaMajor, 0, kLastNvidiaGpuMinor}, {kDrmMajor, 0, kLastMinor}};
  if (node.mig_major) guarded.push_back({*node.mig_major, kFirstMigMinor, kLastMigMinor});

  const Ranges open = open_ranges(node, granted);
  Plan plan{subtract(guarded, open), subtract(nearby_ranges(node, known), open)};
  for (DeviceNode& device : known) {
    if (plan.closes(device.number)) plan.closed_nodes.push_back(std::move(device));
  }
  for (const GpuRef& ref : granted) {
    if (!node.reaches(ref)) continue;
    const std::vector<DeviceNode> nodes = node.nodes_of(ref);
    plan.needed_nodes.insert(plan.needed_nodes.end(), nodes.begin(),
                             ref.mig ? nodes.end() : nodes.begin() + 1);
  }
  plan.granted = node.addresses_of(granted);
  return plan;
}

}  // namespace gpufence
