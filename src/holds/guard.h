// The guard keeps everyone but its holder from a held GPU. It is a device program at the top of cgroup v2,
// with a map. It lives in the kernel, and outlasts the service. Root only.
#pragma once

#include "holds/site.h"

namespace gpufence {

// The parent that `setup docker` gives Docker's containers. Root has no exemption below it.
inline constexpr const char* kContainersCgroup = "/gpufence.slice";

// Attaches a new guard, and only then detaches an earlier one. `monitor` is the program for adapters to run.
Result<void> raise_guard(const Site& site, const std::string& monitor);
// No guard is no error.
Result<void> lift_guard(const Ledger& ledger);
// Brings the map in line with the ledger, the settings and the monitor's last look, if there is a guard.
Result<void> follow_ledger(const Site& site);

}  // namespace gpufence
