// What a vendor's mask that a process has inherited means for the GPUs of an enclosing run.
#pragma once

#include "plan/mask_grant.h"

namespace gpufence {

// The part of `gpus` that the masks leave, as when a launcher has pinned a worker. All of them where the
// masks say nothing clear about those.
std::vector<GpuRef> narrowed_by_mask(const Node& node, const Environment& environment,
                                     std::vector<GpuRef> gpus);

}  // namespace gpufence
