// The one way in and the one way out for every privileged adapter, and for the service. They own the mode,
// the hold, the fence, its verification, the guard and the history. Root only.
#pragma once

#include "fence/cgroup.h"
#include "holds/site.h"

namespace gpufence {

struct Admission {
  std::string
      subject;  // for the log, such as "login of user1"; empty where another admission speaks for this one
  // Its `gpus` are all that it has, of which a process may be fenced to fewer. A new hold has no `since`. One
  // that was read from the ledger keeps its start and its cgroup, and the code is ESRCH if it has ended
  // meanwhile. With no id, it is named for its fence's cgroup. It may be left out only for a process that
  // gets no GPU.
  std::optional<Hold> hold;
  std::vector<GpuRef> gpus;            // that the fence leaves open
  std::optional<Placement> placement;  // none: the hold alone, before any of its processes exists
  bool is_command = false;             // the user's own request, which the mode does not govern
};

struct Admitted {
  Plan plan;
  std::optional<Cgroup> fenced;  // none without a placement, or where the mode or the node needs no fence
};

// In "report" mode it records the hold, and logs the fence that it would set. In "off" mode it does nothing.
// After an error the process must not go on, and no new hold is left in the ledger.
Result<Admitted> admit(const Site& site, Admission admission);

// Takes a hold out of the ledger, opens or closes its GPUs, adds it to the history, and removes its cgroups
// if they are ours and empty. Ends no process. A record that is missing or damaged is no error.
Result<void> release(const Site& site, const std::string& kind, const std::string& id,
                     std::string_view ended_by);

}  // namespace gpufence
