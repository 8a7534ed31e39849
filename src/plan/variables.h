// The variables that make each vendor's runtime use some GPUs, in the order given. No I/O.
#pragma once

#include "plan/plan.h"
#include "process/environment.h"

namespace gpufence {

enum class IdFormat { index, uuid };

// For NVIDIA_DRIVER_CAPABILITIES, whose default leaves out libcuda. It overrides an image's own list, so it
// names all that a node without a display has.
inline constexpr const char* kDriverCapabilities = "compute,graphics,utility,video";

struct VariableRequest {
  std::vector<GpuRef> gpus;
  // What the process can reach once it is fenced, which is what the masks count. With a fence for
  // exactly `gpus` it is `gpus`; with a fence around several tasks, or with none, it is more.
  std::vector<GpuRef> visible;
  FenceKind fence = FenceKind::env;
  IdFormat format = IdFormat::index;
  // Whether container runtimes are to bring in the host's driver libraries for `gpus`, unless the user has
  // said otherwise. Those libraries can break an old image, so someone must have asked.
  bool driver_libraries = false;
  // Whether someone chose the order of `gpus`. One that is not PCI order always counts as chosen.
  bool order_is_chosen = false;
};

// `inherited` is the environment that the changes will be applied to.
std::vector<VariableChange> plan_variables(const Node& node, const VariableRequest& request,
                                           const Environment& inherited);

}  // namespace gpufence
