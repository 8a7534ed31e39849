// The namespace fence: a private /dev that has everything of the real one but the plan's closed devices.
// Covering single nodes would not do, because a node that is made again comes back uncovered.
#pragma once

#include "base/result.h"
#include "plan/plan.h"

namespace gpufence {

// For a single-threaded caller. False, with nothing changed, where /dev has no closed device that the caller
// can open. After a failure the caller's /dev may be half built, so it must not go on.
Result<bool> enter_private_dev(const Plan& plan);

// Whether a private /dev is built anew for this folder, rather than sharing the real one.
bool is_rebuilt_folder(std::string_view path);

}  // namespace gpufence
