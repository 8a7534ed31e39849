// All that the service does for a caller. It only ever closes devices, and only to the caller, so a request
// needs no authority. It starts no program and opens no path that a caller names.
#pragma once

#include "service/caller.h"

namespace gpufence {

// Reads the request, sets the fence, and records it in the ledger.
Result<CgroupFence> serve_request(const Caller& caller);

// Removes the service's cgroups that have become empty, and their records. True while some remain.
bool remove_finished_holds();

}  // namespace gpufence
