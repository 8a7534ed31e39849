// Answers of the driver that are slow to get, kept until the next boot so that a launch need not ask again.
// Root keeps them in /run/gpufence, and any other user in /dev/shm. Losing one costs only time.
#pragma once

#include <string_view>

#include "base/json_fwd.h"

namespace gpufence {

// What root has kept under `name`. Null where there is nothing, or it is damaged.
Json recall_roots(std::string_view name);
// What the caller has kept. The user can edit that, so it must never decide what someone else enforces.
Json recall_own(std::string_view name);

void remember(std::string_view name, const Json& memo);

}  // namespace gpufence
