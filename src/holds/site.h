// All that `admit` and `release` know of the machine.
#pragma once

#include "formats/config.h"
#include "holds/ledger.h"
#include "plan/plan.h"

namespace gpufence {

struct Admission;

struct Site {
  Node node;
  Config config;
  Ledger ledger;
  std::string lasting = kLastingFolder;  // for what outlasts a reboot

  bool can_go_unfenced = false;  // as in node/driverless.h

  // These are an adapter's. The service leaves them null: its caller does the first two itself, and it has
  // the monitor look beforehand. Asks the kernel whether a new fence holds.
  Result<void> (*verify)(const Site&, const Admission&, const Cgroup&, const Plan&) = nullptr;
  // Logs the fence that "enforce" would have set.
  Result<void> (*report)(const Site&, const Admission&, const Plan&) = nullptr;
  // Has the monitor look for work in progress, before the guard closes a GPU.
  void (*look)(const Site&) = nullptr;
};

}  // namespace gpufence
