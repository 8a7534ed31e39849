// Random inventories and grants for RapidCheck, and what a fence owes them, worked out without the product.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <set>

#include "base/format.h"
#include "node/node.h"

namespace gpufence::testing {

// The same cases at every run. RC_PARAMS="seed=2 max_success=10000" tries others.
template <typename Property>
void check_property(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=100", 0);
  EXPECT_TRUE(rc::check(property));
}

inline unsigned below(size_t end) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0U, static_cast<unsigned>(end)));
}

// A number below `end` that is not in `taken` yet; often the first or the last, where mistakes are made.
inline unsigned unused(std::set<unsigned>& taken, unsigned end) {
  unsigned number = below(3) == 0 ? below(2) * (end - 1) : below(end);
  while (!taken.insert(number).second) number = (number + 1) % end;
  return number;
}

inline std::string random_uuid(const char* prefix, size_t serial) {
  return text("{}-{:04x}{:04x}-0000-4000-8000-{:012x}", prefix, below(0x10000), serial, below(1U << 30));
}

// In the kernel's range for local use, so that no real driver answers.
inline constexpr uint32_t kMigMajor = 120;

inline void add_random_instances(Gpu& gpu) {
  const auto capability = [](uint32_t number) {
    return DeviceNode{text("/dev/nvidia-caps/nvidia-cap{}", number), {kMigMajor, number}};
  };
  std::set<unsigned> taken;
  for (unsigned count = below(4); count > 0; --count) {
    const unsigned gi = unused(taken, 15);
    const uint32_t first = 3 + 135 * value_of(*gpu.nvidia_minor) + 9 * gi;
    std::set<unsigned> compute_instances;
    for (unsigned shares = 1 + below(2); shares > 0; --shares) {
      const unsigned ci = unused(compute_instances, 8);
      gpu.mig.push_back({gi,
                         ci,
                         random_uuid("MIG", first + ci),
                         "",
                         {capability(first), capability(first + 1 + ci)},
                         true});
    }
  }
}

// Up to nine GPUs of mixed vendors, some cut up and some out of reach, with display controllers and strays.
inline Node random_node() {
  Node node{.mig_major = kMigMajor};
  std::set<unsigned> nvidia_minors, drm_minors;
  const auto drm_node = [&](const char* kind) {
    const unsigned number = unused(drm_minors, below(8) == 0 ? 2000 : 256);
    return DeviceNode{text("/dev/dri/{}{}", kind, number), {226, number}};
  };
  for (unsigned count = below(10); node.gpus.size() < count;) {
    Gpu gpu{.pci = text("0000:{:02x}:00.0", 10 + 16 * node.gpus.size()), .reachable = below(5) > 0};
    gpu.address = gpu.pci;
    if (below(4) > 0) gpu.uuid = random_uuid("GPU", node.gpus.size());
    if (below(3) > 0) {
      const unsigned number = unused(nvidia_minors, below(4) == 0 ? 254 : 32);
      gpu.nvidia_minor = NvidiaMinor{number};
      gpu.nodes.push_back({text("/dev/nvidia{}", number), {195, number}});
      if (number < 32) add_random_instances(gpu);
    }
    if (gpu.nodes.empty() || below(4) > 0) {
      for (const char* kind : {"renderD", "card"}) gpu.nodes.push_back(drm_node(kind));
    }
    node.gpus.push_back(gpu);
  }
  for (unsigned count = below(3); count > 0; --count) node.displays.push_back(drm_node("card"));
  for (unsigned count = below(3); count > 0; --count) node.strays.push_back(drm_node("renderD"));
  return node;
}

// Whole GPUs and instances, in any order, and none twice.
inline std::vector<GpuRef> random_grant(const Node& node) {
  std::vector<GpuRef> grant;
  const auto add = [&](const GpuRef& ref) { grant.insert(grant.begin() + below(grant.size() + 1), ref); };
  for (unsigned i = 0; i < node.gpus.size(); ++i) {
    const unsigned choice = below(3);
    if (choice == 0) add({HostIndex{i}});
    for (size_t m = 0; choice == 1 && m < node.gpus[i].mig.size(); ++m) {
      if (below(2) == 0) add({HostIndex{i}, m});
    }
  }
  return grant;
}

struct Expectation {
  DeviceNode device;
  bool open;
};

// Every node of the inventory, and the numbers around those of GPUs that belong to other devices.
inline std::vector<Expectation> expectations(const Node& node, const std::vector<GpuRef>& grant) {
  std::set<std::string> granted;
  for (const GpuRef& ref : grant) {
    const Gpu& gpu = node[ref.gpu];
    granted.insert(gpu.nodes.front().path);
    for (const DeviceNode& device : ref.mig ? std::vector<DeviceNode>() : gpu.nodes)
      granted.insert(device.path);
    for (size_t m = 0; m < gpu.mig.size(); ++m) {
      if (ref.mig.value_or(m) != m) continue;
      for (const DeviceNode& device : gpu.mig[m].nodes) granted.insert(device.path);
    }
  }
  std::vector<Expectation> all{{{"/dev/null", {1, 3}}, true},
                               {{"nvidia-modeset", {195, 254}}, true},
                               {{"nvidiactl", {195, 255}}, true},
                               {{"MIG config", {kMigMajor, 1}}, true},
                               {{"MIG monitor", {kMigMajor, 2}}, true},
                               {{"fabric management", {kMigMajor, 4323}}, true},
                               {{"another major", {kMigMajor + 1, 3}}, true}};
  const auto add = [&](const std::vector<DeviceNode>& devices) {
    for (const DeviceNode& device : devices) all.push_back({device, granted.contains(device.path)});
  };
  for (const Gpu& gpu : node.gpus) {
    add(gpu.nodes);
    for (const MigInstance& instance : gpu.mig) add(instance.nodes);
  }
  add(node.strays);
  for (const DeviceNode& display : node.displays) all.push_back({display, true});
  return all;
}

}  // namespace gpufence::testing
