// --time, for a run that the service does not keep.
#pragma once

#include <functional>

#include "base/result.h"

namespace gpufence {

// Starts a detached process that warns the owner, and ends the run after `seconds`. The run is the calling
// process, its descendants, and those with `mark`, which may be 0. The caller has one thread, and is not
// marked with it yet. `on_queued` is called first, because a detached run then turns to the log that is to
// get the warning. With 0 seconds, nothing is done.
Result<void> start_timer(int64_t seconds, uint64_t mark, const std::function<void()>& on_queued);

}  // namespace gpufence
