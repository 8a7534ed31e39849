// Choosing GPUs for a scheduler that only counts them.
#pragma once

#include "holds/site.h"

namespace gpufence {

// `count` that no other job holds, and if possible that nobody leases. The caller keeps the ledger's lock
// from before this until it has admitted the job. `title` is the scheduler's.
Result<std::vector<GpuRef>> allocate_gpus(const Site& site, size_t count, std::string_view title);

}  // namespace gpufence
