// The files in which the monitor leaves what it found.
#pragma once

#include "holds/observed.h"
#include "holds/site.h"

namespace gpufence {

// For read_machine.
Result<void> publish_machine(const Site& site);
// For read_observed.
Json encode_passes(const std::vector<Pass>& passes);
Result<void> publish_observed(const Ledger& ledger, const Observed& observed);

}  // namespace gpufence
