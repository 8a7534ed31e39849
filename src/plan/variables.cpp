#include "plan/variables.h"

#include <array>

#include "base/format.h"
#include "base/text.h"
#include "node/masks.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;
using Changes = std::vector<VariableChange>;

// One runtime's share of a request.
struct View {
  Refs gpus;
  std::vector<HostIndex> visible;  // in the order in which that runtime counts
  size_t visible_parts = 0;        // as `visible`, but counting each MIG instance

  bool is_granted(HostIndex index) const { return contains(gpus, GpuRef{index}); }
  bool needs_narrowing() const {
    return !std::all_of(visible.begin(), visible.end(), [&](HostIndex index) { return is_granted(index); });
  }
};

View view_for(const Node& node, const VariableRequest& request, Runtime runtime) {
  View view;
  for (const GpuRef& ref : request.gpus) {
    if (node[ref.gpu].runtime == runtime) view.gpus.push_back(ref);
  }
  for (const GpuRef& ref : node.smallest_parts(request.visible)) {
    if (node[ref.gpu].runtime != runtime) continue;
    ++view.visible_parts;
    view.visible.push_back(ref.gpu);
  }
  std::sort(view.visible.begin(), view.visible.end(),
            [&](HostIndex a, HostIndex b) { return counts_before(node, a, b); });
  view.visible.erase(std::unique(view.visible.begin(), view.visible.end()), view.visible.end());
  return view;
}

std::string positions(const View& view) {
  std::vector<std::string> numbers;
  for (const GpuRef& ref : view.gpus) {
    numbers.push_back(
        std::to_string(std::find(view.visible.begin(), view.visible.end(), ref.gpu) - view.visible.begin()));
  }
  return join(numbers, ",");
}

// UUIDs where they are asked for and every GPU has one.
std::string mask(const Node& node, const View& view, IdFormat format) {
  const auto has_uuid = [&](const GpuRef& ref) { return !node[ref.gpu].uuid.empty(); };
  const bool use_uuids =
      format == IdFormat::uuid && std::all_of(view.gpus.begin(), view.gpus.end(), has_uuid);
  return use_uuids ? join(node.ids_of(view.gpus), ",") : positions(view);
}

// An index names a GPU, not an instance of it, so it will do only for an instance that is all there is.
std::string cuda_mask(const Node& node, const View& view, IdFormat format) {
  const bool has_instances =
      std::any_of(view.gpus.begin(), view.gpus.end(), [](const GpuRef& ref) { return ref.mig; });
  return has_instances && view.visible_parts > 1 ? join(node.ids_of(view.gpus), ",")
                                                 : mask(node, view, format);
}

using Value = std::optional<std::string>;

// An empty mask means every Intel GPU, so "none" is an index past the end. This mask cannot reorder.
Value level_zero_mask(const Node& node, const View& view, const Environment& inherited) {
  if (!view.needs_narrowing()) return std::nullopt;
  const auto variable = [&](std::string_view name) { return inherited.get(name); };
  std::vector<std::string> numbers;
  size_t next = 0;
  for (const HostIndex index : view.visible) {
    for (const size_t end = next + level_zero_width(node[index], variable); next < end; ++next) {
      if (view.is_granted(index)) numbers.push_back(std::to_string(next));
    }
  }
  return numbers.empty() ? "4095" : join(numbers, ",");
}

bool needs_reordering(const Node& node, const View& view, bool order_is_chosen) {
  const auto is_sorted_by = [&](const auto& before) {
    return std::is_sorted(view.gpus.begin(), view.gpus.end(),
                          [&](const GpuRef& a, const GpuRef& b) { return before(a.gpu, b.gpu); });
  };
  return (order_is_chosen || !is_sorted_by(std::less())) &&
         !is_sorted_by([&](HostIndex a, HostIndex b) { return counts_before(node, a, b); });
}

struct RocmMasks {
  Value rocr;  // binds every runtime, OpenMP's among them; the other two count what it leaves
  Value hip;
  Value cuda;  // HIP obeys it where its own is unset
};

// Each mask gets in some program's way, so each is set only where it is needed. HIP's overrides a worker that
// pins itself with CUDA's. vLLM stops where those two differ, and Ray narrows only one of them. Ray stops at
// ROCR's without HIP's.
RocmMasks rocm_masks(const Node& node, const View& view, const VariableRequest& request, bool beside_cuda) {
  if (view.gpus.empty()) return view.visible.empty() ? RocmMasks{} : RocmMasks{"-1", "-1"};
  if (!view.needs_narrowing()) {
    if (beside_cuda) return {.hip = positions(view)};
    return needs_reordering(node, view, request.order_is_chosen) ? RocmMasks{.cuda = positions(view)}
                                                                 : RocmMasks{};
  }
  RocmMasks masks{.rocr = mask(node, view, request.format)};
  // With one GPU, a worker has no choice for HIP's mask to override.
  if (beside_cuda || view.gpus.size() == 1) {
    View left{view.gpus};
    for (const GpuRef& ref : view.gpus) left.visible.push_back(ref.gpu);
    masks.hip = positions(left);
  }
  return masks;
}

// enroot gives a container only these GPUs, and pyxis makes one container for all of a step's tasks. The CUDA
// mask is right in there only if they are the ones that it counts.
std::string container_devices(const Node& node, const VariableRequest& request, const View& cuda) {
  if (cuda.gpus.empty()) return "void";
  Refs fenced = request.visible;
  std::erase_if(fenced, [&](const GpuRef& ref) { return node[ref.gpu].runtime != Runtime::cuda; });
  const bool shares_fence =
      request.fence != FenceKind::env && cuda.visible_parts > node.smallest_parts(cuda.gpus).size();
  return join(node.ids_of(shares_fence ? fenced : cuda.gpus), ",");
}

Changes masks(const Node& node, const VariableRequest& request, const Environment& inherited) {
  const View cuda = view_for(node, request, Runtime::cuda);
  const View rocm = view_for(node, request, Runtime::rocm);
  const RocmMasks amd = rocm_masks(node, rocm, request, !cuda.visible.empty());
  const bool is_for_hip = cuda.visible.empty() && !rocm.gpus.empty();
  const Value intel = level_zero_mask(node, view_for(node, request, Runtime::level_zero), inherited);
  Changes changes{
      {"CUDA_VISIBLE_DEVICES", is_for_hip ? amd.cuda : cuda_mask(node, cuda, request.format)},
      {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
      {"NVIDIA_VISIBLE_DEVICES", container_devices(node, request, cuda)},
      {"HIP_VISIBLE_DEVICES", amd.hip},
      {"ROCR_VISIBLE_DEVICES", amd.rocr},
      {"GPU_DEVICE_ORDINAL", std::nullopt},  // OpenCL obeys ROCR's, and would count this one within it
      {"ZE_AFFINITY_MASK", intel},
  };
  // Otherwise an integrated GPU is counted last.
  if (intel) changes.push_back({"ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1"});
  return changes;
}

// These would override the right values inside a container.
void unset_container_copies(const Environment& inherited, Changes& changes) {
  const size_t count = changes.size();
  for (size_t i = 0; i < count; ++i) {
    for (const char* prefix : {"APPTAINERENV_", "SINGULARITYENV_"}) {
      std::string copy = prefix + changes[i].name;
      if (inherited.has(copy)) changes.push_back({std::move(copy), std::nullopt});
    }
  }
}

struct LibrarySwitch {
  Runtime runtime;
  const char* name;
  const char* value;
  const char* twin;  // the same switch under another name; Apptainer warns unless the two agree
};
constexpr std::array kLibrarySwitches{
    LibrarySwitch{Runtime::cuda, "APPTAINER_NV", "1", "SINGULARITY_NV"},
    LibrarySwitch{Runtime::cuda, "SINGULARITY_NV", "1", "APPTAINER_NV"},
    LibrarySwitch{Runtime::cuda, "NVIDIA_DRIVER_CAPABILITIES", kDriverCapabilities, nullptr},
    LibrarySwitch{Runtime::rocm, "APPTAINER_ROCM", "1", "SINGULARITY_ROCM"},
    LibrarySwitch{Runtime::rocm, "SINGULARITY_ROCM", "1", "APPTAINER_ROCM"},
};
// Names the switches that gpufence set, so that a job which inherits them but has no GPU can drop them.
constexpr const char* kAddedVariable = "GPUFENCE_ADDED";

void switch_driver_libraries(const Node& node, const VariableRequest& request, const Environment& inherited,
                             Changes& changes) {
  const std::string added_before = inherited.get(kAddedVariable).value_or("");
  std::vector<std::string> added;
  for (const auto& [runtime, name, value, twin] : kLibrarySwitches) {
    const std::optional<std::string> found = inherited.get(name);
    const bool is_ours = found == value && contains(split(added_before, ','), name);
    if (found && !is_ours) continue;
    const bool has_gpu = !view_for(node, request, runtime).gpus.empty();
    const bool twin_differs = twin != nullptr && inherited.get(twin).value_or(value) != value;
    if (has_gpu && !twin_differs && (request.driver_libraries || is_ours)) {
      changes.push_back({name, value});
      added.emplace_back(name);
    } else if (is_ours) {
      changes.push_back({name, std::nullopt});
    }
  }
  if (!added.empty()) changes.push_back({kAddedVariable, join(added, ",")});
  if (added.empty() && !added_before.empty()) changes.push_back({kAddedVariable, std::nullopt});
}

// Processes in different user namespaces cannot read each other's memory or descriptors, which Open MPI
// and UCX otherwise take for granted between ranks on one machine.
void keep_shared_memory_working(const Environment& inherited, Changes& changes) {
  constexpr std::array<std::pair<const char*, const char*>, 3> kSettings{{
      {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
      {"OMPI_MCA_smsc", "^cma"},
      {"UCX_POSIX_USE_PROC_LINK", "n"},
  }};
  if (!inherited.has("OMPI_COMM_WORLD_RANK") && !inherited.has("PMIX_RANK") && !inherited.has("PMI_RANK"))
    return;
  for (const auto& [name, value] : kSettings) {
    if (!inherited.has(name)) changes.push_back({name, value});
  }
}

}  // namespace

Changes plan_variables(const Node& node, const VariableRequest& request, const Environment& inherited) {
  Changes changes = masks(node, request, inherited);
  changes.push_back({"GPUFENCE_GPUS", join(node.ids_of(request.gpus), ",")});
  changes.push_back({"GPUFENCE_FENCE", std::string(name_of(request.fence))});
  unset_container_copies(inherited, changes);
  switch_driver_libraries(node, request, inherited, changes);
  if (request.fence == FenceKind::private_dev) keep_shared_memory_working(inherited, changes);
  return changes;
}

}  // namespace gpufence
