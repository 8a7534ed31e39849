// What the service's queue has to give at this moment.
#pragma once

#include "holds/observed.h"
#include "holds/site.h"
#include "policy/supply.h"

namespace gpufence {

// Reads the reservations and the drains.
Supply machine_supply(const Site& site, const std::vector<Hold>& holds, const Observed& observed);

}  // namespace gpufence
