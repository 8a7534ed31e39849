// The root service: it gives an ordinary user's process a cgroup fence.
//
// It keeps no state that matters. Fences live in the kernel and leases in their holders, so it can be killed
// or upgraded at any moment. This loop only accepts and waits; each request is read and served by a child.
#pragma once

#include "base/result.h"

namespace gpufence {

// Returns after SIGTERM or SIGINT.
Result<void> run_service();

}  // namespace gpufence
