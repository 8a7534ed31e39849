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

  // Asks the kernel whether a new fence holds. Null in the service, whose caller does that itself.
  Result<void> (*verify)(const Site&, const Admission&, const Cgroup&, const Plan&) = nullptr;
  // Has the monitor look for work in progress, before the guard closes a GPU. Null for those who have seen to
  // that.
  void (*look)(const Site&) = nullptr;
};

}  // namespace gpufence
