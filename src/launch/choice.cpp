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

}  // namespace gpufence
