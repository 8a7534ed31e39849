#include "node/masks.h"

#include <array>

#include "base/text.h"
#include "node/gpu_ids.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;
using Stop = Mask::Stop;

// How people, schedulers and gpufence itself spell "no GPU".
constexpr std::array<std::string_view, 7> kNone{"", "-1", "none", "nodevfiles", "void", "10000", "4095"};

bool is_uuid(std::string_view entry) {
  if (entry.starts_with("MIG-GPU-")) entry.remove_prefix(4);
  return (entry.starts_with("GPU-") || entry.starts_with("MIG-")) && entry.size() > 4 &&
         entry.find_first_not_of("0123456789abcdefABCDEF-/", 4) == std::string_view::npos;
}

bool may_be_unlearnt(const Node& node, const Refs& counted, std::string_view uuid) {
  const auto lacks_it = [&](const GpuRef& ref) {
    const Gpu& gpu = node[ref.gpu];
    if (!ref.mig || !uuid.starts_with("MIG-") || has_text(uuid, "/")) return gpu.uuid.empty();
    return node.reaches(ref) && gpu.mig[*ref.mig].uuid.empty();
  };
  const Refs parts = node.smallest_parts(counted);
  return std::any_of(parts.begin(), parts.end(), lacks_it);
}

GpuRef first_reachable_part(const Node& node, const GpuRef& ref) {
  for (const GpuRef& part : node.smallest_parts({ref})) {
    if (node.reaches(part)) return part;
  }
  return ref;
}

// Adds the GPU that `entry` names.
Stop read_entry(const Node& node, std::string_view entry, Mask& mask) {
  if (mask.name == "ZE_AFFINITY_MASK") entry = entry.substr(0, entry.find('.'));  // "0.1" is a tile of GPU 0
  GpuRef ref;
  if (const auto index = parse_number<size_t>(entry)) {
    if (*index >= mask.counted.size()) return Stop::out_of_range;
    ref = mask.counted[*index];
  } else if (is_uuid(entry)) {
    const Result<GpuRef> found = find_gpu(node, entry);
    if (!found && may_be_unlearnt(node, mask.counted, entry)) {
      mask.doubt = "only NVML knows that UUID, and asking it would open the GPU";
      return Stop::unknown;
    }
    if (!found || !node.reaches(*found) || !contains(mask.counted, GpuRef{found->gpu}))
      return Stop::out_of_range;
    ref = *found;
  } else {
    return Stop::malformed;
  }
  ref = first_reachable_part(node, ref);
  if (!contains(mask.named, ref)) {
    mask.named.push_back(ref);
  } else if (node[ref.gpu].runtime == Runtime::cuda) {
    mask.named.clear();
    return Stop::repeated;
  }
  return Stop::at_end;
}

Refs reachable_for(const Node& node, Runtime runtime) {
  Refs refs = node.whole_gpus();
  std::erase_if(refs,
                [&](const GpuRef& ref) { return node[ref.gpu].runtime != runtime || !node.reaches(ref); });
  std::stable_sort(refs.begin(), refs.end(), [&](const GpuRef& a, const GpuRef& b) {
    return node[a.gpu].kfd_node < node[b.gpu].kfd_node;
  });
  return refs;
}

// Why this runtime's indices may not count the reachable GPUs in PCI order.
std::string doubt_about_indices(const Node& node, Runtime runtime, const VariableLookup& variable,
                                const Mask& mask) {
  const auto any_model = [&](const auto& matches) {
    return std::any_of(mask.counted.begin(), mask.counted.end(),
                       [&](const GpuRef& ref) { return matches(node[ref.gpu].model); });
  };
  const auto differs = [&](const std::string& model) { return model != node[mask.counted[0].gpu].model; };
  const auto has_tiles = [](const std::string& model) { return has_text(model, "8086:0bd"); };
  if (runtime == Runtime::cuda && mask.stop == Stop::at_end && !mask.named.empty() &&
      mask.named.size() < mask.counted.size() && !has_text(mask.value, "GPU-") &&
      !has_text(mask.value, "MIG-") && variable("CUDA_DEVICE_ORDER") != "PCI_BUS_ID" && any_model(differs)) {
    return "CUDA counts unlike GPUs fastest first, unless CUDA_DEVICE_ORDER=PCI_BUS_ID";
  }
  if (runtime == Runtime::level_zero && mask.stop != Stop::malformed && any_model(has_tiles) &&
      variable("ZE_FLAT_DEVICE_HIERARCHY") != "COMPOSITE") {
    return "on these cards an index may count tiles";
  }
  return "";
}

RuntimeView view_of(const Node& node, Runtime runtime, const VariableLookup& variable,
                    const std::vector<const char*>& names) {
  Refs counted = reachable_for(node, runtime);
  RuntimeView view{runtime, {}, node.smallest_parts(counted)};
  std::erase_if(view.gpus, [&](const GpuRef& ref) { return !node.reaches(ref); });
  for (const char* name : names) {
    const std::optional<std::string> value = variable(name);
    if (!value || (value->empty() && runtime == Runtime::level_zero)) continue;
    Mask& mask = view.masks.emplace_back(read_mask(node, name, *value, counted));
    if (std::string doubt = doubt_about_indices(node, runtime, variable, mask); !doubt.empty()) {
      mask.stop = Stop::unknown;
      mask.doubt = std::move(doubt);
      mask.named.clear();
    }
    view.gpus = counted = mask.named;
    if (mask.stop != Stop::at_end) break;
  }
  return view;
}

}  // namespace

Mask read_mask(const Node& node, std::string name, std::string value, Refs counted) {
  Mask mask{std::move(name), std::move(value), std::move(counted)};
  for (const std::string_view piece : split(mask.value, ',')) {
    if (contains(kNone, lower(trim(piece)))) break;
    mask.stop = read_entry(node, trim(piece), mask);
    if (mask.stop == Stop::at_end) continue;
    mask.entry = trim(piece);
    break;
  }
  return mask;
}

RuntimeView runtime_view(const Node& node, Runtime runtime, const VariableLookup& variable,
                         bool beside_cuda) {
  if (runtime == Runtime::cuda) return view_of(node, runtime, variable, {"CUDA_VISIBLE_DEVICES"});
  if (runtime == Runtime::level_zero) return view_of(node, runtime, variable, {"ZE_AFFINITY_MASK"});
  if (runtime == Runtime::none) return view_of(node, runtime, variable, {});
  const bool has_own = beside_cuda || variable("HIP_VISIBLE_DEVICES");
  return view_of(node, runtime, variable,
                 {"ROCR_VISIBLE_DEVICES", has_own ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES"});
}

}  // namespace gpufence
