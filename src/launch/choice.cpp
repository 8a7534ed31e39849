#include "launch/choice.h"

#include "node/discover.h"
#include "node/gpu_ids.h"

namespace gpufence {
namespace {

Error not_part_of(const Node& node, const Grant& limit, const GpuRef& ref) {
  Error error = fail("GPU {} is not part of {}", node.describe(ref), owner_of(limit));
  const char* subject = limit.job && !limit.from_enclosing_run ? "this job" : "this process";
  if (limit.gpus.empty()) return std::move(error).hint(text("{} was given no GPU", subject));
  return std::move(error)
      .hint(text("{} has: {}", subject, node.describe(limit.gpus)))
      .hint(text("pick from those, or leave out --gpu-ids to use {}", limit.gpus.size() == 1   ? "it"
                                                                      : limit.gpus.size() == 2 ? "both"
                                                                                               : "them all"));
}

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

}  // namespace

std::string owner_of(const Grant& grant) {
  return grant.job ? describe(*grant.job) : "the enclosing gpufence run";
}

Result<Grant> choose_gpus(const Node& node, const std::optional<Grant>& limit, std::string_view ids) {
  const std::vector<GpuRef> wanted = TRY(parse_gpu_ids(node, ids));
  if (!limit) return Grant{.gpus = wanted, .source = "--gpu-ids"};
  for (const GpuRef& ref : wanted) {
    if (common_gpus({ref}, limit->gpus).empty()) return not_part_of(node, *limit, ref);
  }
  Grant grant = *limit;
  grant.gpus = common_gpus(wanted, limit->gpus);
  return grant;
}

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

}  // namespace gpufence
