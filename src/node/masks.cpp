#include "node/masks.h"

#include <array>
#include <cstdlib>

#include "base/text.h"
#include "node/gpu_ids.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;
using Stop = Mask::Stop;

// Data Center GPU Max 1350, 1450 and 1550. No other Intel GPU has more than one tile.
constexpr std::array<std::string_view, 7> kTwoTileCards{"8086:0b69", "8086:0bd0", "8086:0bd4", "8086:0bd5",
                                                        "8086:0bd6", "8086:0bd7", "8086:0bd8"};
constexpr std::string_view kIntegratedIntelGpu = "0000:00:02.0";

// How people, schedulers and gpufence itself spell "no GPU".
bool means_none(std::string_view entry) {
  constexpr std::array<std::string_view, 7> kNone{"", "-1", "none", "nodevfiles", "void", "10000", "4095"};
  return contains(kNone, lower(entry));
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

constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

// What one entry names.
struct Reading {
  std::optional<GpuRef> ref;
  // With a GPU, `malformed` says that the runtime passed over part of the entry, as "-3" in "0-3".
  Stop fault = Stop::at_end;
};

Reading by_index(const Mask& mask, size_t index, bool is_whole) {
  if (index >= mask.counted.size()) return {{}, is_whole ? Stop::out_of_range : Stop::malformed};
  return {mask.counted[index], is_whole ? Stop::at_end : Stop::malformed};
}

Reading by_uuid(const Node& node, const Mask& mask, std::string_view entry, const Refs& matches) {
  if (matches.size() == 1) return {matches.front()};
  return {{}, may_be_unlearnt(node, mask.counted, entry) ? Stop::unknown : Stop::out_of_range};
}

// As CUDA reads it: with strtol, into 32 bits.
Reading cuda_index(const Mask& mask, const std::string& entry) {
  char* end = nullptr;
  const auto index = static_cast<uint32_t>(strtol(entry.c_str(), &end, 10));
  if (end == entry.c_str()) return {{}, Stop::malformed};
  return by_index(mask, index, parse_number<size_t>(trim(entry)).has_value());
}

std::string digits_of(std::string_view uuid) {
  std::string digits = lower(uuid);
  std::erase(digits, '-');
  return digits;
}

// "GPU-" and a start of the UUID that no other reachable GPU shares.
Reading cuda_gpu_uuid(const Node& node, const Mask& mask, std::string_view entry) {
  const std::string_view rest = after_prefix(entry, "GPU-").value_or("");
  if (rest.find_first_of(kHexDigits) != 0) return {{}, Stop::malformed};
  // CUDA skips dashes and stops at any other sign, but digits after a space spoil the UUID.
  const std::string_view used = rest.substr(0, rest.find_first_not_of(text("{}- ", kHexDigits)));
  const std::string start = digits_of(trim(used)).substr(0, 32);
  Refs matches = mask.counted;
  std::erase_if(matches, [&](const GpuRef& ref) {
    return !digits_of(after_prefix(node[ref.gpu].uuid, "GPU-").value_or("")).starts_with(start);
  });
  Reading reading = by_uuid(node, mask, entry, matches);
  if (trim(used) != trim(rest)) reading.fault = Stop::malformed;
  return reading;
}

// An instance's whole UUID, or MIG-GPU-<uuid>/<gi>/<ci>.
Reading cuda_instance(const Node& node, const Mask& mask, std::string_view entry) {
  if (!entry.starts_with("MIG-")) return {{}, Stop::malformed};
  if (entry.starts_with("MIG-GPU-")) {
    const auto [gpu, place] = cut(entry.substr(4), '/').value_or(std::pair(entry.substr(4), ""));
    const Reading parent = cuda_gpu_uuid(node, mask, gpu);
    if (!parent.ref || place.empty() || node[parent.ref->gpu].mig.empty()) return parent;
    const Result<GpuRef> found = find_gpu(
        node, text("MIG-{}/{}{}", node[parent.ref->gpu].address, place, has_text(place, "/") ? "" : "/0"));
    return found && node.reaches(*found) ? Reading{*found} : Reading{{}, Stop::out_of_range};
  }
  Refs matches = node.smallest_parts(mask.counted);
  std::erase_if(matches, [&](const GpuRef& ref) {
    return !ref.mig || !node.reaches(ref) || node[ref.gpu].mig[*ref.mig].uuid != entry;
  });
  return by_uuid(node, mask, entry, matches);
}

// The first entry decides how CUDA reads them all.
Reading read_cuda_entry(const Node& node, const Mask& mask, std::string_view entry) {
  if (mask.value.starts_with("GPU-")) return cuda_gpu_uuid(node, mask, entry);
  if (mask.value.starts_with("MIG-")) return cuda_instance(node, mask, entry);
  return cuda_index(mask, std::string(entry));
}

Reading read_rocm_entry(const Node& node, const Mask& mask, std::string_view entry) {
  if (const auto index = parse_number<size_t>(entry)) return by_index(mask, *index, true);
  if (!entry.starts_with("GPU-")) return {{}, Stop::malformed};
  const Result<GpuRef> found = find_gpu(node, entry);
  return found && contains(mask.counted, *found) ? Reading{*found} : Reading{{}, Stop::out_of_range};
}

// Keeps the first fault, unless a later one changes the whole outcome.
void note(Mask& mask, Stop fault, std::string_view entry) {
  if (fault == Stop::at_end) return;
  if (mask.stop != Stop::at_end && fault != Stop::repeated && fault != Stop::unknown) return;
  mask.stop = fault;
  mask.entry = trim(entry);
  if (fault == Stop::unknown) mask.doubt = "only NVML knows that UUID, and asking it would open the GPU";
}

void read_entries(const Node& node, Runtime runtime, Mask& mask) {
  const bool is_cuda = runtime == Runtime::cuda;
  for (const std::string_view entry : split(mask.value, ',')) {
    if (means_none(trim(entry))) return;
    const Reading reading =
        is_cuda ? read_cuda_entry(node, mask, entry) : read_rocm_entry(node, mask, trim(entry));
    note(mask, reading.fault, entry);
    if (!reading.ref) return;
    const GpuRef ref = first_reachable_part(node, *reading.ref);
    if (!contains(mask.named, ref)) {
      mask.named.push_back(ref);
    } else if (is_cuda) {
      mask.named.clear();
      return note(mask, Stop::repeated, entry);
    }
  }
}

// Level Zero passes over an entry that it cannot use, and keeps its own order whatever the mask's.
void read_level_zero_entries(const Node& node, const VariableLookup& variable, Mask& mask) {
  Refs by_index;
  for (const GpuRef& ref : mask.counted)
    by_index.insert(by_index.end(), level_zero_width(node[ref.gpu], variable), ref);
  Refs chosen;
  for (const std::string_view piece : split(mask.value, ',')) {
    const std::string_view entry = trim(piece);
    const auto index = parse_number<size_t>(entry.substr(0, entry.find('.')));  // "0.1" is a tile of card 0
    if (index && *index < by_index.size()) {
      // Where an index is a tile already, such an entry names nothing.
      if (!has_text(entry, ".") || level_zero_width(node[by_index[*index].gpu], variable) == 1)
        chosen.push_back(by_index[*index]);
    } else if (!means_none(entry) && mask.stop == Stop::at_end) {
      mask.stop = index ? Stop::out_of_range : Stop::malformed;
      mask.entry = entry;
    }
  }
  mask.named = common_gpus(mask.counted, chosen);
}

Refs reachable_for(const Node& node, Runtime runtime, const VariableLookup& variable) {
  Refs refs = node.whole_gpus();
  std::erase_if(refs,
                [&](const GpuRef& ref) { return node[ref.gpu].runtime != runtime || !node.reaches(ref); });
  std::sort(refs.begin(), refs.end(),
            [&](const GpuRef& a, const GpuRef& b) { return counts_before(node, a.gpu, b.gpu); });
  if (runtime == Runtime::level_zero && variable("ZE_ENABLE_PCI_ID_DEVICE_ORDER") != "1") {
    const auto is_discrete = [&](const GpuRef& ref) { return node[ref.gpu].pci != kIntegratedIntelGpu; };
    std::stable_partition(refs.begin(), refs.end(), is_discrete);
  }
  return refs;
}

// Whether CUDA's indices may count the reachable GPUs in another order than PCI's, and that matters.
bool counts_by_speed(const Node& node, const VariableLookup& variable, const Mask& mask) {
  const auto differs = [&](const GpuRef& ref) {
    return node[ref.gpu].model != node[mask.counted[0].gpu].model;
  };
  return mask.stop == Stop::at_end && !mask.named.empty() && mask.named.size() < mask.counted.size() &&
         !has_text(mask.value, "GPU-") && !has_text(mask.value, "MIG-") &&
         variable("CUDA_DEVICE_ORDER") != "PCI_BUS_ID" &&
         std::any_of(mask.counted.begin(), mask.counted.end(), differs);
}

RuntimeView view_of(const Node& node, Runtime runtime, const VariableLookup& variable,
                    const std::vector<const char*>& names) {
  Refs counted = reachable_for(node, runtime, variable);
  RuntimeView view{runtime, {}, node.smallest_parts(counted)};
  std::erase_if(view.gpus, [&](const GpuRef& ref) { return !node.reaches(ref); });
  for (const char* name : names) {
    const std::optional<std::string> value = variable(name);
    if (!value || (value->empty() && runtime == Runtime::level_zero)) continue;
    Mask mask{name, *value, counted};
    runtime == Runtime::level_zero ? read_level_zero_entries(node, variable, mask)
                                   : read_entries(node, runtime, mask);
    if (runtime == Runtime::cuda && counts_by_speed(node, variable, mask)) {
      mask.stop = Stop::unknown;
      mask.doubt = "CUDA counts unlike GPUs fastest first, unless CUDA_DEVICE_ORDER=PCI_BUS_ID";
      mask.named.clear();
    }
    view.gpus = counted = mask.named;
    if (view.masks.empty() || view.masks.back().stop == Stop::at_end) view.masks.push_back(std::move(mask));
  }
  return view;
}

}  // namespace

const char* flaw_of_entry(const Mask& mask) {
  const auto kind_of = [](std::string_view entry) {
    return entry.starts_with("GPU-") || entry.starts_with("MIG-") ? entry.substr(0, 4) : "";
  };
  const bool is_an_id = !kind_of(mask.entry).empty() || parse_number<size_t>(mask.entry);
  if (is_an_id && kind_of(mask.entry) != kind_of(trim(mask.value)))
    return "of another kind than the first entry";
  return kind_of(mask.entry).empty() ? "neither an index nor a UUID" : "a UUID with a stray space or sign";
}

bool counts_before(const Node& node, HostIndex a, HostIndex b) {
  return std::pair(node[a].kfd_node, a) < std::pair(node[b].kfd_node, b);
}

size_t level_zero_width(const Gpu& gpu, const VariableLookup& variable) {
  const auto is_model = [&](std::string_view id) { return gpu.model.ends_with(id); };
  const bool has_two = std::any_of(kTwoTileCards.begin(), kTwoTileCards.end(), is_model);
  return has_two && variable("ZE_FLAT_DEVICE_HIERARCHY") != "COMPOSITE" ? 2 : 1;
}

std::string mps_socket(const VariableLookup& variable) {
  return variable(kMpsFolderVariable).value_or("/tmp/nvidia-mps") + "/control";
}

Mask read_mask(const Node& node, std::string name, std::string value, Refs counted) {
  Mask mask{std::move(name), std::move(value), std::move(counted)};
  read_entries(node, mask.counted.empty() ? Runtime::cuda : node[mask.counted[0].gpu].runtime, mask);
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
