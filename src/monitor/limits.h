// Warning and ending the service's leases: those past a limit, and those that were cancelled.
#pragma once

#include "holds/site.h"

namespace gpufence {

// Returns when it must be called again, in seconds since the epoch; INT64_MAX if there is no need. Never
// waits for a process.
Result<int64_t> enforce_limits(const Site& site, int64_t now);

}  // namespace gpufence
