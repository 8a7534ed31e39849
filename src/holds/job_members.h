// What an adapter may ask around `admit`, for a job that has many processes.
#pragma once

#include "holds/admit.h"

namespace gpufence {

// Whether a job will compute on the GPUs in its hold, even if its scheduler names others.
bool can_move_jobs(const Site& site);

// Whether another process's admission has already left the caller no more than `gpus`.
bool is_fenced_to(const Node& node, const std::vector<GpuRef>& gpus);

// For a caller that its scheduler may have moved or narrowed since it was admitted. Confirms the fence again,
// marks in `node` what the caller can reach now, and gives that part of `gpus`.
Result<std::vector<GpuRef>> confirm_admitted(Node& node, const Plan& plan, std::vector<GpuRef> gpus);

}  // namespace gpufence
