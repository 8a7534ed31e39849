#include "plan/variables.h"

#include <gtest/gtest.h>

#include <map>

#include "base/format.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;
using Values = std::map<std::string, std::string>;

// GPU i has the UUID GPU-i, if it is NVIDIA's.
Node node_of(const std::vector<Runtime>& runtimes) {
  Node node;
  for (const Runtime runtime : runtimes) {
    Gpu gpu{.runtime = runtime, .address = text("0000:0{}:00.0", node.gpus.size()), .reachable = true};
    if (runtime == Runtime::cuda) gpu.uuid = text("GPU-{}", node.gpus.size());
    node.gpus.push_back(gpu);
  }
  return node;
}

Node four(Runtime runtime) {
  return node_of({runtime, runtime, runtime, runtime});
}

Refs gpus(const std::vector<unsigned>& indices) {
  Refs refs;
  for (const unsigned index : indices) refs.push_back({HostIndex{index}});
  return refs;
}

VariableRequest fenced(const Refs& refs, bool driver_libraries = false) {
  return {refs, refs, FenceKind::cgroup2, IdFormat::index, driver_libraries};
}

// The environment that the command gets.
Values after(const Node& node, const VariableRequest& request, Values values = {}) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : values) entries.push_back(text("{}={}", name, value));
  for (const auto& [name, value] : plan_variables(node, request, Environment(entries))) {
    values.erase(name);
    if (value) values[name] = *value;
  }
  return values;
}

TEST(Variables, CountFromZeroInTheOrderGivenAndDropStaleMasks) {
  const Values stale{{"ROCR_VISIBLE_DEVICES", "3"},
                     {"HIP_VISIBLE_DEVICES", "3"},
                     {"GPU_DEVICE_ORDINAL", "3"},
                     {"ZE_AFFINITY_MASK", "3"},
                     {"APPTAINERENV_CUDA_VISIBLE_DEVICES", "3"},
                     {"SINGULARITYENV_GPUFENCE_GPUS", "x"},
                     {"APPTAINERENV_MINE", "kept"}};
  EXPECT_EQ(after(four(Runtime::cuda), fenced(gpus({3, 1})), stale),
            (Values{{"CUDA_VISIBLE_DEVICES", "1,0"},
                    {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
                    {"NVIDIA_VISIBLE_DEVICES", "GPU-3,GPU-1"},
                    {"GPUFENCE_GPUS", "GPU-3,GPU-1"},
                    {"GPUFENCE_FENCE", "cgroup2"},
                    {"APPTAINERENV_MINE", "kept"}}));
}

TEST(Variables, CountAllThatIsReachableWithoutAFence) {
  const Values values = after(four(Runtime::cuda), {gpus({3}), gpus({1, 2, 3})});
  EXPECT_EQ(values.at("CUDA_VISIBLE_DEVICES"), "2");
  EXPECT_EQ(values.at("NVIDIA_VISIBLE_DEVICES"), "GPU-3");
  EXPECT_EQ(values.at("GPUFENCE_FENCE"), "env");
}

TEST(Variables, GiveAContainerThatTasksShareAllThatTheirMasksCount) {
  const Values values = after(four(Runtime::cuda), {gpus({3}), gpus({2, 3}), FenceKind::cgroup1});
  EXPECT_EQ(values.at("CUDA_VISIBLE_DEVICES"), "1");
  EXPECT_EQ(values.at("NVIDIA_VISIBLE_DEVICES"), "GPU-2,GPU-3");
}

TEST(Variables, SayNoGpuInEachVendorsWay) {
  const Node node = node_of({Runtime::cuda, Runtime::rocm, Runtime::level_zero});
  const Values values = after(node, {{}, node.whole_gpus()});
  EXPECT_EQ(values.at("CUDA_VISIBLE_DEVICES"), "");
  EXPECT_EQ(values.at("NVIDIA_VISIBLE_DEVICES"), "void");
  EXPECT_EQ(values.at("HIP_VISIBLE_DEVICES"), "-1");
  EXPECT_EQ(values.at("ROCR_VISIBLE_DEVICES"), "-1");
  EXPECT_EQ(values.at("ZE_AFFINITY_MASK"), "4095");
}

TEST(Variables, HoldUuidsOnRequestWhereEveryGpuHasOne) {
  Node node = four(Runtime::cuda);
  VariableRequest request = fenced(gpus({2, 0}));
  request.format = IdFormat::uuid;
  EXPECT_EQ(after(node, request).at("CUDA_VISIBLE_DEVICES"), "GPU-2,GPU-0");
  node.gpus[2].uuid.clear();
  EXPECT_EQ(after(node, request).at("CUDA_VISIBLE_DEVICES"), "1,0");
}

TEST(Variables, NameMigInstancesByUuidUnlessThereIsOnlyOne) {
  Node node = node_of({Runtime::cuda});
  node.gpus[0].mig = {{7, 0, "MIG-a"}, {8, 0, "MIG-b"}};
  const GpuRef a{HostIndex{0}, 0};
  const GpuRef b{HostIndex{0}, 1};
  EXPECT_EQ(after(node, fenced({b})).at("CUDA_VISIBLE_DEVICES"), "0");
  EXPECT_EQ(after(node, fenced({b})).at("NVIDIA_VISIBLE_DEVICES"), "MIG-b");
  EXPECT_EQ(after(node, fenced({b, a})).at("CUDA_VISIBLE_DEVICES"), "MIG-b,MIG-a");
  EXPECT_EQ(after(node, {{b}, {a, b}}).at("CUDA_VISIBLE_DEVICES"), "MIG-b");
}

// Four AMD GPUs that ROCm counts backwards, under a scheduler's stale masks.
Values amd_masks(const VariableRequest& request) {
  Node node = four(Runtime::rocm);
  for (unsigned i = 0; i < 4; ++i) node.gpus[i].kfd_node = 9 - i;
  Values masks;
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"})
    masks[name] = "3";
  Values values = after(node, request, masks);
  std::erase_if(values, [&](const auto& entry) { return !masks.contains(entry.first); });
  return values;
}

TEST(AmdMasks, AreLeftOutWhereTheFenceLeavesExactlyTheGrant) {
  EXPECT_EQ(amd_masks(fenced(gpus({0, 2}))), Values{});
  EXPECT_EQ(amd_masks(fenced(gpus({2, 0}))), Values{});
}

TEST(AmdMasks, KeepAChosenOrderWithTheOneThatAWorkerOverrides) {
  VariableRequest request = fenced(gpus({0, 2}));
  request.order_is_chosen = true;
  EXPECT_EQ(amd_masks(request), (Values{{"CUDA_VISIBLE_DEVICES", "1,0"}}));
  EXPECT_EQ(amd_masks(fenced(gpus({2, 0, 1}))), (Values{{"CUDA_VISIBLE_DEVICES", "0,2,1"}}));
}

TEST(AmdMasks, NarrowWithTheOneThatBindsEveryRuntime) {
  EXPECT_EQ(amd_masks({gpus({0, 2}), gpus({0, 1, 2}), FenceKind::cgroup2}),
            (Values{{"ROCR_VISIBLE_DEVICES", "2,0"}}));
  EXPECT_EQ(amd_masks({gpus({1}), gpus({0, 1, 2, 3})}),
            (Values{{"ROCR_VISIBLE_DEVICES", "2"}, {"HIP_VISIBLE_DEVICES", "0"}}));
}

TEST(Variables, CountEachVendorApart) {
  const Node node = node_of({Runtime::rocm, Runtime::cuda, Runtime::cuda});
  const Values values = after(node, fenced(gpus({2, 0, 1})));
  EXPECT_EQ(values.at("CUDA_VISIBLE_DEVICES"), "1,0");
  EXPECT_EQ(values.at("HIP_VISIBLE_DEVICES"), "0");
  EXPECT_EQ(values.at("NVIDIA_VISIBLE_DEVICES"), "GPU-2,GPU-1");
}

TEST(IntelsMask, IsSetOnlyWhereItLeavesAGpuOut) {
  const Node node = four(Runtime::level_zero);
  EXPECT_FALSE(after(node, fenced(gpus({3, 1}))).contains("ZE_AFFINITY_MASK"));
  const Values values = after(node, {gpus({3, 1}), node.whole_gpus()});
  EXPECT_EQ(values.at("ZE_AFFINITY_MASK"), "1,3");
  EXPECT_EQ(values.at("ZE_ENABLE_PCI_ID_DEVICE_ORDER"), "1");
}

TEST(IntelsMask, CountsTilesUnlessTheUserAskedForCards) {
  Node node = four(Runtime::level_zero);
  for (Gpu& gpu : node.gpus) gpu.model = "i915 8086:0bd5";
  node.gpus[0].model = "i915 8086:0bda";
  const VariableRequest request{gpus({1, 3}), node.whole_gpus()};
  EXPECT_EQ(after(node, request).at("ZE_AFFINITY_MASK"), "1,2,5,6");
  EXPECT_EQ(after(node, request, {{"ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"}}).at("ZE_AFFINITY_MASK"), "1,3");
}

TEST(DriverLibraries, ComeOnlyOnRequestAndForTheGrantsVendor) {
  const Node node = node_of({Runtime::cuda, Runtime::rocm});
  EXPECT_FALSE(after(node, fenced(gpus({0}))).contains("APPTAINER_NV"));
  EXPECT_FALSE(after(node, fenced({}, true)).contains("APPTAINER_NV"));

  const Values nvidia = after(node, fenced(gpus({0}), true));
  EXPECT_EQ(nvidia.at("APPTAINER_NV"), "1");
  EXPECT_EQ(nvidia.at("SINGULARITY_NV"), "1");
  EXPECT_EQ(nvidia.at("NVIDIA_DRIVER_CAPABILITIES"), kDriverCapabilities);
  EXPECT_FALSE(nvidia.contains("APPTAINER_ROCM"));

  const Values amd = after(node, fenced(gpus({1}), true));
  EXPECT_EQ(amd.at("APPTAINER_ROCM"), "1");
  EXPECT_FALSE(amd.contains("APPTAINER_NV"));
}

TEST(DriverLibraries, LeaveTheUsersSettingsAloneUnderEitherName) {
  const Values values = after(four(Runtime::cuda), fenced(gpus({0}), true),
                              {{"SINGULARITY_NV", "0"}, {"NVIDIA_DRIVER_CAPABILITIES", "utility"}});
  EXPECT_EQ(values.at("SINGULARITY_NV"), "0");
  EXPECT_FALSE(values.contains("APPTAINER_NV"));
  EXPECT_EQ(values.at("NVIDIA_DRIVER_CAPABILITIES"), "utility");
  EXPECT_EQ(after(four(Runtime::cuda), fenced({}), {{"APPTAINER_NV", "1"}}).at("APPTAINER_NV"), "1");
}

TEST(DriverLibraries, AreInheritedByAJobWithAGpuAndDroppedByOneWithout) {
  const Node node = four(Runtime::cuda);
  const Values outer = after(node, fenced(gpus({0, 1}), true));
  EXPECT_EQ(after(node, fenced(gpus({1})), outer).at("APPTAINER_NV"), "1");
  EXPECT_EQ(after(node, fenced({}), outer), after(node, fenced({})));
}

TEST(Variables, HelpMpiRanksOnlyInTheNamespaceFence) {
  const Node node = four(Runtime::cuda);
  const Values rank{{"PMIX_RANK", "0"}, {"OMPI_MCA_smsc", "xpmem"}};
  const VariableRequest in_namespace{gpus({0}), gpus({0}), FenceKind::private_dev};
  EXPECT_EQ(after(node, in_namespace, rank).at("UCX_POSIX_USE_PROC_LINK"), "n");
  EXPECT_EQ(after(node, in_namespace, rank).at("OMPI_MCA_smsc"), "xpmem");
  EXPECT_FALSE(after(node, in_namespace).contains("UCX_POSIX_USE_PROC_LINK"));
  EXPECT_FALSE(after(node, fenced(gpus({0})), rank).contains("UCX_POSIX_USE_PROC_LINK"));
}

}  // namespace
}  // namespace gpufence
