#include "launch/leases/machine_supply.h"

#include <algorithm>
#include <ctime>

#include "holds/calendar.h"

namespace gpufence {

Supply machine_supply(const Site& site, const std::vector<Hold>& holds, const Observed& observed) {
  Supply supply = supply_of(site.node, holds, observed.stale, observed.memory_size);
  supply.now = time(nullptr);
  supply.gpus_per_user = site.config.limits.gpus_per_user;
  supply.reservations = read_calendar(kReservation, site.lasting).value_or({}).holds;
  // One whose file is damaged is still in the ledger.
  std::copy_if(holds.begin(), holds.end(), std::back_inserter(supply.reservations),
               [](const Hold& hold) { return hold.kind == kReservation; });
  for (const Hold& drain : read_calendar(kDrain, site.lasting).value_or({}).holds) supply.add(drain);
  supply.add({.kind = kDrain, .gpus = observed.faulty});
  supply.add({.kind = kLease, .gpus = observed.leased});
  for (const std::string& address : observed.in_use) {
    if (supply.parts.contains(address)) supply.parts[address].is_in_use = true;
  }
  return supply;
}

}  // namespace gpufence
