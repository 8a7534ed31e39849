#include "fence/usable.h"

#include <algorithm>

#include "node/nvml.h"
#include "node/reach.h"

namespace gpufence {
namespace {

std::string why_blocked(const Node& node, const GpuRef& ref) {
  for (const DeviceNode& device : node.nodes_of(ref)) {
    const Verdict verdict = verdict_on(device.path);
    if (verdict == Verdict::denied_by_cgroup)
      return text("a device cgroup denies {}, and a fence only narrows", device.path);
    if (verdict == Verdict::denied_by_landlock)
      return text("a landlock fence denies {}, and a fence only narrows", device.path);
    if (verdict == Verdict::denied_by_mode)
      return text("its owner and mode keep this user from {}", device.path);
    if (verdict == Verdict::absent)
      return text("{} is absent: a fence or container hides it, or it was never made", device.path);
  }
  return "its device node is read-only, or is covered by another file";
}

bool names_an_instance(const Grant& grant) {
  return std::any_of(grant.gpus.begin(), grant.gpus.end(), [](const GpuRef& ref) { return ref.mig; });
}

}  // namespace

Result<void> require_usable(const Node& node, const Grant& grant) {
  for (const GpuRef& ref : grant.gpus) {
    const std::string& problem = node[ref.gpu].problem;
    if (!problem.empty()) return fail("GPU {} cannot be used: {}", node.describe(ref), problem);
    if (node.reaches(ref)) continue;
    Error error =
        fail("GPU {} is out of this process's reach", node.describe(ref)).hint(why_blocked(node, ref));
    if (!grant.advice_if_blocked.empty()) error.hints.push_back(grant.advice_if_blocked);
    return error;
  }
  return {};
}

Result<Grant> resolve_with_uuids(Node& node, const std::function<Result<Grant>()>& resolve) {
  Result<Grant> grant = resolve();
  const bool may_help = grant ? names_an_instance(*grant) : grant.error().code == kNoSuchGpu;
  if (!may_help || !lacks_uuids(node)) return grant;
  const Result<void> learnt = learn_uuids(node);
  if (grant) return grant;  // without NVML an instance keeps its older name, which CUDA also takes
  if (!learnt)
    return grant.take_error().hint("some UUIDs are known only to NVML, but: " + learnt.error().message);
  return resolve();
}

std::vector<GpuRef> reachable_gpus(const Node& node) {
  std::vector<GpuRef> refs = node.smallest_parts(node.whole_gpus());
  std::erase_if(refs, [&](const GpuRef& ref) { return !node.reaches(ref); });
  return refs;
}

}  // namespace gpufence
