#include "schedulers/gridengine/share.h"

#include <cmath>

#include "base/text.h"
#include "node/gpu_ids.h"

namespace gpufence::gridengine {
namespace {

Result<GpuRef> gpu_named(const Node& node, const std::string& name) {
  const std::string plain = lower(name);
  if (const auto index = parse_number<unsigned>(after_prefix(plain, "gpu").value_or(plain))) {
    if (*index < node.gpus.size()) return GpuRef{HostIndex{*index}};
    return fail("this node has {}, counted from 0", counted(node.gpus.size(), "GPU")).with_code(kNoSuchGpu);
  }
  return find_gpu(node, number_after<unsigned>(plain, "nvidia") ? "/dev/" + plain : name);
}

}  // namespace

GpuResources::GpuResources(const Config& config)
    : names_{"gpu", "gpus", "ngpus", "nvidia_gpu", "nvidia_gpus"} {
  if (const auto set = config.lists.find("gridengine.resources"); set != config.lists.end())
    names_ = set->second;
}

bool GpuResources::has(std::string_view name) const {
  return std::any_of(names_.begin(), names_.end(),
                     [&](const std::string& ours) { return equals_ignoring_case(ours, name); });
}

std::string GpuResources::describe() const {
  return join(names_, ", ");
}

Result<size_t> whole_count(std::string_view resource, double amount) {
  if (amount >= 0 && amount <= UINT16_MAX && amount == std::floor(amount)) return static_cast<size_t>(amount);
  return fail("the job has {}={} on this host, which is not a whole number of GPUs", resource, amount);
}

Result<Share> share_of(const std::vector<ResourceRequest>& requests, const GpuResources& resources,
                       const Seat& seat) {
  using Counted = ResourceRequest::Counted;
  Share share;
  for (const auto& [name, amount, counted] : requests) {
    if (!resources.has(name) || counted == Counted::no) continue;
    // What is counted once for the job is on its master host, where the job's script has taken it.
    if (counted == Counted::for_the_job && seat.is_parallel_task) continue;
    share.count +=
        TRY(whole_count(name, counted == Counted::for_each_slot ? amount * seat.slots_here : amount));
  }
  return share;
}

Result<std::optional<Share>> share_in_variables(const std::vector<std::string>& entries,
                                                const GpuResources& resources) {
  std::optional<Share> share;
  for (const std::string& entry : entries) {
    const auto setting = cut(after_prefix(entry, "SGE_HGR_").value_or(""), '=');
    if (!setting || !resources.has(setting->first)) continue;
    if (!share) share.emplace();
    // A plain consumable has its amount there, always with six decimals.
    const auto number = cut(setting->second, '.');
    const auto whole = number ? parse_number<uint32_t>(number->first) : std::nullopt;
    const auto millionths =
        whole && number->second.size() == 6 ? parse_number<uint32_t>(number->second) : std::nullopt;
    if (millionths) {
      share->count += TRY(whole_count(setting->first, *whole + *millionths / 1e6));
    } else {
      for (const std::string_view name : words(setting->second)) share->names.emplace_back(name);
    }
  }
  return share;
}

Result<std::vector<GpuRef>> gpus_named(const Node& node, const std::vector<std::string>& names) {
  std::vector<GpuRef> gpus;
  for (const std::string& name : names) {
    const Result<GpuRef> ref = gpu_named(node, name);
    if (!ref) {
      return fail("Grid Engine gave the job '{}', which names no GPU of this node", name)
          .hint(ref.error().message)
          .hint("the administrator must name the GPUs in complex_values by host index, UUID or PCI address")
          .with_code(ref.error().code);
    }
    if (!contains(gpus, *ref)) gpus.push_back(*ref);
  }
  return gpus;
}

}  // namespace gpufence::gridengine
