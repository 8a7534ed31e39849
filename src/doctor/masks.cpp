#include "doctor/masks.h"

#include <algorithm>

#include "base/text.h"

namespace gpufence::doctor {

namespace {

// Where there is no telling what a mask names, CUDA's own list settles it.
void settle(const Facts& facts, RuntimeView& view) {
  const auto answer = facts.answers.find(Runtime::cuda);
  if (view.is_known() || answer == facts.answers.end() || answer->second.devices.empty()) return;
  std::vector<GpuRef> listed;
  for (const SeenDevice& device : answer->second.devices) {
    const std::optional<GpuRef> ref = identify(facts.node, device);
    if (!ref) return;
    listed.push_back(*ref);
  }
  view.masks.back().stop = Mask::Stop::at_end;
  view.gpus = view.masks.back().named = listed;
}

}  // namespace

std::vector<RuntimeView> runtime_views(const Facts& facts) {
  const std::vector<GpuRef> gpus =
      facts.grant && !facts.grant->gpus.empty() ? facts.grant->gpus : facts.node.whole_gpus();
  const auto uses = [&](Runtime runtime) {
    return std::any_of(gpus.begin(), gpus.end(),
                       [&](const GpuRef& ref) { return facts.node[ref.gpu].runtime == runtime; });
  };
  std::vector<RuntimeView> views;
  if (!facts.knows_variables) return views;
  // A job on a node whose driver did not load still has its mask.
  const bool uses_cuda = uses(Runtime::cuda) || (facts.node.gpus.empty() && facts.job);
  const auto variable = [&](std::string_view name) { return facts.variable(name); };
  for (const Runtime runtime : {Runtime::cuda, Runtime::rocm, Runtime::level_zero}) {
    if (runtime == Runtime::cuda ? uses_cuda : uses(runtime))
      views.push_back(runtime_view(facts.node, runtime, variable, uses_cuda));
  }
  if (uses_cuda) settle(facts, views.front());
  if (uses_cuda && facts.uses_mps && !views.front().masks.empty()) {
    Mask& mask = views.front().masks.back();
    if (!mask.named.empty() && !has_text(mask.value, "GPU-") && !has_text(mask.value, "MIG-")) {
      mask.stop = Mask::Stop::unknown;
      mask.doubt = "an MPS daemon counts GPUs in its own way, so name them by UUID";
      views.front().gpus.clear();
    }
  }
  return views;
}

}  // namespace gpufence::doctor
