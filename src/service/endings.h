// Noticing that a hold's last process has gone.
#pragma once

#include <poll.h>

#include <map>
#include <set>

#include "holds/ledger.h"

namespace gpufence {

class Endings {
 public:
  // Those of `holds` that end with their processes and have none left. `others` are known to belong to none.
  std::vector<Hold> find(const std::vector<Hold>& holds, const std::set<pid_t>& others);

  // A descriptor for one live process of each hold. Before Linux 5.3 there are none, and `find` must be
  // repeated.
  std::vector<pollfd> descriptors() const;
  // Call when one of those is ready.
  void forget(int descriptor);

  bool found_leftovers = false;  // of a hold whose leader has gone; for the caller to reset

 private:
  std::map<std::string, Fd> watched_;
};

}  // namespace gpufence
