// Putting reservations and drains in force, and ending them.
#pragma once

#include "holds/site.h"

namespace gpufence {

// Returns when something next begins or ends, in seconds since the epoch; INT64_MAX if nothing will. Logs
// what goes wrong.
int64_t follow_calendar(const Site& site, int64_t now);

}  // namespace gpufence
