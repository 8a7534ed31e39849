// A descriptor that was opened before a fence keeps working inside it.
#pragma once

#include "base/result.h"
#include "plan/plan.h"

namespace gpufence {

// Sees to it that the caller's descriptors of closed devices, and of the real /dev that a private one hides,
// do not survive its next exec.
Result<void> drop_closed_descriptors(const Plan& plan, FenceKind fence);

}  // namespace gpufence
