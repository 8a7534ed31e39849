#include "node/gpu_ids.h"

#include <climits>
#include <cstdlib>
#include <functional>

#include "base/text.h"
#include "node/pci.h"

namespace gpufence {
namespace {

constexpr const char* kSeeList = "'gpufence list' shows the GPUs and their ids";

using Refs = std::vector<GpuRef>;

Refs matching(const Refs& candidates, const std::function<bool(const GpuRef&)>& matches) {
  Refs found;
  std::copy_if(candidates.begin(), candidates.end(), std::back_inserter(found), matches);
  return found;
}

bool starts_ignoring_case(std::string_view whole, std::string_view prefix) {
  return equals_ignoring_case(whole.substr(0, prefix.size()), prefix);
}

Refs instances_of(const Node& node) {
  return matching(node.smallest_parts(node.whole_gpus()),
                  [](const GpuRef& ref) { return ref.mig.has_value(); });
}

Refs by_path(const Node& node, std::string_view id) {
  std::string path(id);
  if (char* real = realpath(path.c_str(), nullptr)) {  // /dev/dri/by-path and /dev/char hold links
    path = real;
    free(real);
  }
  const auto has_path = [&](const std::vector<DeviceNode>& nodes) {
    return std::any_of(nodes.begin(), nodes.end(),
                       [&](const DeviceNode& device) { return device.path == path; });
  };
  Refs found = matching(node.whole_gpus(), [&](const GpuRef& ref) { return has_path(node[ref.gpu].nodes); });
  if (!found.empty()) return found;
  return matching(instances_of(node),
                  [&](const GpuRef& ref) { return has_path(node[ref.gpu].mig[*ref.mig].nodes); });
}

// MIG-<uuid>, or MIG-<parent>/<gi>/<ci>.
Refs by_mig_id(const Node& node, std::string_view id) {
  const auto old_form = cut(id.substr(4), '/');
  return matching(instances_of(node), [&](const GpuRef& ref) {
    const Gpu& gpu = node[ref.gpu];
    const MigInstance& instance = gpu.mig[*ref.mig];
    if (!old_form) return starts_ignoring_case(instance.uuid, id);
    return (starts_ignoring_case(gpu.uuid, old_form->first) || gpu.address == old_form->first) &&
           old_form->second == text("{}/{}", instance.gpu_instance, instance.compute_instance);
  });
}

// None where `id` has no form that we know.
std::optional<Refs> lookup(const Node& node, std::string_view id) {
  if (id.starts_with('/')) return by_path(node, id);
  if (id.size() > 4 && starts_ignoring_case(id, "MIG-")) return by_mig_id(node, id);
  if (id.size() > 4 && starts_ignoring_case(id, "GPU-")) {
    return matching(node.whole_gpus(),
                    [&](const GpuRef& ref) { return starts_ignoring_case(node[ref.gpu].uuid, id); });
  }
  const auto pci = parse_pci_address(id);
  if (const auto ref = node.at_address(pci ? *pci : id)) return Refs{*ref};
  return pci ? std::optional(Refs{}) : std::nullopt;
}

Result<Refs> by_index(const Refs& reachable, std::string_view item) {
  const auto ends = cut(item, '-').value_or(std::pair{item, item});
  const auto first = parse_number<size_t>(ends.first);
  const auto last = parse_number<size_t>(ends.second);
  if (!first || !last || *first > *last) {
    return fail("'{}' is not an index or a range such as 2-3", item).hint(kSeeList);
  }
  if (*last >= reachable.size()) {
    const std::string have = reachable.empty()       ? "no GPU"
                             : reachable.size() == 1 ? "only GPU 0"
                                                     : text("GPUs 0-{}", reachable.size() - 1);
    return fail("there is no GPU {}: this shell can reach {}", *last, have).hint(kSeeList);
  }
  return Refs(reachable.begin() + static_cast<long>(*first),
              reachable.begin() + static_cast<long>(*last) + 1);
}

}  // namespace

Result<GpuRef> find_gpu(const Node& node, std::string_view id) {
  const std::optional<Refs> found = lookup(node, id);
  if (!found) {
    return fail("'{}' is not a GPU id", id)
        .hint("an id is an index, a range, a UUID or its start, a MIG UUID, a PCI address or a device path")
        .hint(kSeeList);
  }
  if (found->empty()) return fail("no GPU here matches '{}'", id).hint(kSeeList).with_code(kNoSuchGpu);
  if (found->size() > 1) {
    return fail("'{}' is ambiguous: it matches {}", id, counted(found->size(), "GPU"))
        .hint(text("those are: {}", join(node.ids_of(*found), ", ")))
        .hint("give more of the id");
  }
  return found->front();
}

Result<Refs> parse_gpu_ids(const Node& node, std::string_view ids) {
  Refs refs;
  if (equals_ignoring_case(trim(ids), "none")) return refs;
  const Refs reachable = matching(node.whole_gpus(), [&](const GpuRef& ref) { return node.reaches(ref); });
  for (const std::string_view piece : split(ids, ',')) {
    const std::string_view item = trim(piece);
    if (item.empty())
      return fail("the list of GPU ids '{}' has an empty entry", ids).hint("for no GPU, write 'none'");
    const bool is_index = item.find_first_not_of("0123456789-") == std::string_view::npos;
    Refs named;
    if (is_index) {
      named = TRY(by_index(reachable, item));
    } else {
      named.push_back(TRY(find_gpu(node, item)));
    }
    for (const GpuRef& ref : named) {
      if (!common_gpus({ref}, refs).empty()) {
        return fail("'{}' names GPU {} twice", ids, node.describe(ref)).hint("name each GPU once");
      }
      refs.push_back(ref);
    }
  }
  return refs;
}

}  // namespace gpufence
