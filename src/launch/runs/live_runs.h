// Everything on this machine that `cancel` can end.
#pragma once

#include "holds/hold.h"

namespace gpufence {

struct LiveRun {
  // In the order in which they are cancelled, so that the end of one does not start the next.
  enum class Stage { outside_queue, queued, holding };

  Hold hold;  // a lease as it is or will be, a reservation, or just a detached run's process
  Stage stage;
  bool is_services = false;  // the service keeps it
};

// Of all users. A detached run with no lease and no place in a queue has its name only if it is the caller's.
Result<std::vector<LiveRun>> find_live_runs();

}  // namespace gpufence
