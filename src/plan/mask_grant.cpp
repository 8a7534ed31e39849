#include "plan/mask_grant.h"

#include "base/text.h"
#include "node/gpu_ids.h"
#include "node/masks.h"

namespace gpufence {
namespace {

Error unclear(const Mask& mask) {
  const std::string cause = mask.stop == Mask::Stop::unknown    ? mask.doubt
                            : mask.stop == Mask::Stop::repeated ? text("it names {} twice", mask.entry)
                            : mask.stop == Mask::Stop::malformed
                                ? text("'{}' is {}", mask.entry, flaw_of_entry(mask))
                                : text("this shell can reach no GPU {}", mask.entry);
  // With that code, the caller asks NVML for the UUIDs that it lacks, and tries again.
  return fail("cannot tell which GPUs {}={} assigns: {}", mask.name, mask.value, cause)
      .hint(text("name the GPUs with --gpu-ids, or unset {} if nobody assigned them", mask.name))
      .with_code(kNoSuchGpu);
}

}  // namespace

Result<std::optional<Grant>> grant_from_mask(const Node& node, const Environment& environment) {
  const auto has = [&](Runtime runtime) {
    return std::any_of(node.gpus.begin(), node.gpus.end(),
                       [&](const Gpu& gpu) { return gpu.runtime == runtime; });
  };
  const auto variable = [&](std::string_view name) { return environment.get(name); };
  Grant grant;
  std::vector<std::string> settings;
  for (const Runtime runtime : {Runtime::cuda, Runtime::rocm, Runtime::level_zero}) {
    if (!has(runtime)) continue;
    const RuntimeView view = runtime_view(node, runtime, variable, has(Runtime::cuda));
    if (view.masks.empty()) continue;
    if (view.masks.back().stop != Mask::Stop::at_end) return unclear(view.masks.back());
    for (const Mask& mask : view.masks) settings.push_back(text("{}={}", mask.name, mask.value));
    grant.gpus.insert(grant.gpus.end(), view.gpus.begin(), view.gpus.end());
  }
  grant.source = join(settings, " ");
  return settings.empty() ? std::nullopt : std::optional(std::move(grant));
}

}  // namespace gpufence
