// Whether a grant can be used as it stands.
#pragma once

#include <functional>

#include "base/result.h"
#include "plan/grant.h"

namespace gpufence {

// Fails, with the cause, if the calling process could not use one of the granted GPUs.
Result<void> require_usable(const Node& node, const Grant& grant);

// Works out a grant from the inventory. Where that needs UUIDs that only NVML knows, they are added to
// `node`, and `resolve` may be called a second time.
Result<Grant> resolve_with_uuids(Node& node, const std::function<Result<Grant>()>& resolve);

// The GPUs and MIG instances that the process which took the inventory can reach.
std::vector<GpuRef> reachable_gpus(const Node& node);

}  // namespace gpufence
