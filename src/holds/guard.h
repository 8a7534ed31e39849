// The guard keeps everyone but its holder from a held GPU. It is a device program at the top of cgroup v2,
// with a map. It lives in the kernel, and outlasts the service. Root only.
#pragma once

#include "holds/site.h"

namespace gpufence {

// The parent that `setup docker` gives Docker's containers. Root has no exemption below it.
inline constexpr const char* kContainersCgroup = "/gpufence.slice";

// Brings the map in line with the ledger, the settings and the monitor's last look, if there is a guard.
Result<void> follow_ledger(const Site& site);

// The same for the map that `notice` names, and writes the notice. The caller has the ledger's lock.
Result<void> fill_guard(const Site& site, Json notice);
Result<void> empty_guard(const Json& notice);

}  // namespace gpufence
