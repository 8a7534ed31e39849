// The inventory and the settings, as the monitor hands them to the service in /run/gpufence/machine.json. So
// the service reads none of a driver's files, which can block, and parses no TOML.
#pragma once

#include "holds/site.h"

namespace gpufence {

// Sets what the service needs of `site.node` and `site.config`.
Result<void> read_machine(Site& site);

}  // namespace gpufence
