// Getting a mount namespace of one's own, with or without root.
#pragma once

#include "base/result.h"

namespace gpufence {

// Enters a new mount namespace, from which no mount under /dev spreads outside. Without root that takes a
// user namespace too, in which the caller keeps its uid and gid; the result says whether one was made.
// The error names what forbids it.
Result<bool> enter_mount_namespace();

}  // namespace gpufence
