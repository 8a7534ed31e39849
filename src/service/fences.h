// Fencing a caller. That only ever closes devices, and only to the caller, so it needs no authority.
#pragma once

#include "holds/site.h"
#include "service/caller.h"

namespace gpufence {

// The lease that the caller leads and has yet to fence, if there is one.
std::optional<Hold> unfenced_lease_of(const Site& site, const Caller& caller);

// Fences the lease's own cgroup. Moves nobody, and so never blocks.
Result<Json> fence_lease(const Site& site, const Hold& lease, const Json& request);

// Fences any other caller. For a child of the service, since the kernel may take milliseconds to move a
// process.
Result<Json> fence_caller(const Site& site, const Caller& caller, const Json& request);

}  // namespace gpufence
