// The processes that remain of a hold.
#pragma once

#include <set>

#include "holds/hold.h"

namespace gpufence {

// One that is alive: its leader, one in its cgroups, or one elsewhere with its mark. None once all have gone.
// `others` are known not to be its, which saves looking at them.
Result<std::optional<pid_t>> live_process_of(const Hold& hold, const std::set<pid_t>& others = {});

}  // namespace gpufence
