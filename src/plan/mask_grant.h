// A vendor's mask that a process has inherited, read as an assignment. A scheduler that gpufence does not
// know says in no other way which GPUs are the job's.
#pragma once

#include "plan/grant.h"
#include "process/environment.h"

namespace gpufence {

// The GPUs that the masks leave, in their order. None where no mask is set for a kind of GPU that this node
// has. A mask that names a GPU which is not here, or that can be read in two ways, is an error.
Result<std::optional<Grant>> grant_from_mask(const Node& node, const Environment& environment);

}  // namespace gpufence
