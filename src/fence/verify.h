// Asking the kernel whether a fence holds.
#pragma once

#include "base/result.h"
#include "plan/plan.h"

namespace gpufence {

// Fails if the calling process can open a node that the plan closes, or if that cannot be told.
Result<void> verify_closed(const Plan& plan);

// As verify_closed, and fails too if the process has lost a node that its own GPUs need.
Result<void> verify_fence(const Plan& plan);

}  // namespace gpufence
