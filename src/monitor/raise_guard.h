// Putting the guard into the kernel, and taking it out.
#pragma once

#include "holds/site.h"

namespace gpufence {

// Attaches a new guard, and only then detaches an earlier one.
Result<void> raise_guard(const Site& site);
// No guard is no error.
Result<void> lift_guard(const Ledger& ledger);

}  // namespace gpufence
