#include "node/masks.h"

#include <gtest/gtest.h>

#include "process/environment.h"

namespace gpufence {
namespace {

using Indices = std::vector<unsigned>;

Indices selected(const Node& node, std::vector<std::string> entries) {
  const Environment variables(std::move(entries));
  const auto variable = [&](std::string_view name) { return variables.get(name); };
  Indices indices;
  for (const GpuRef& ref : runtime_view(node, node.gpus[0].runtime, variable, false).gpus)
    indices.push_back(value_of(ref.gpu));
  return indices;
}

TEST(Masks, IntelCountsTilesAndPutsAnIntegratedGpuLast) {
  Node node{{3, Gpu{.runtime = Runtime::level_zero, .model = "i915 8086:0bd5", .reachable = true}}};
  node.gpus[0].pci = "0000:00:02.0";
  node.gpus[0].model = "i915 8086:a780";
  EXPECT_EQ(selected(node, {"ZE_AFFINITY_MASK=0,1"}), Indices{1});
  EXPECT_EQ(selected(node, {"ZE_AFFINITY_MASK=4,9,2"}), (Indices{2, 0}));
  EXPECT_EQ(selected(node, {"ZE_AFFINITY_MASK=1.0"}), Indices{});
  EXPECT_EQ(selected(node, {"ZE_AFFINITY_MASK=1.0", "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"}), Indices{2});
  EXPECT_EQ(selected(node, {"ZE_AFFINITY_MASK=0,1", "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1"}), (Indices{0, 1}));
}

TEST(Masks, HipsAppliesEvenWhereRocrsEndsEarly) {
  const Node node{{4, Gpu{.runtime = Runtime::rocm, .reachable = true}}};
  EXPECT_EQ(selected(node, {"ROCR_VISIBLE_DEVICES=3,2,9", "HIP_VISIBLE_DEVICES=1"}), Indices{2});
}

}  // namespace
}  // namespace gpufence
