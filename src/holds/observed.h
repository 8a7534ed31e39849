// What the monitor last saw, as far as the guard and the queue go by it. The monitor is a program of its own,
// so that neither a vendor's library nor the user database is ever loaded into the service.
#pragma once

#include <array>
#include <map>

#include "holds/ledger.h"
#include "node/node.h"

namespace gpufence {

// Why the monitor looks. Each does all that those before it do.
enum class Occasion { adapter, grant, routine, asked, start };
inline constexpr std::array<std::string_view, 5> kOccasions{"", "grant", "routine", "asked", "start"};

// Someone whom the guard lets open a GPU that they do not hold.
struct Pass {
  enum class Kind {
    users,         // the uids from `first` to `last`
    subordinates,  // those uids count as `uid`
    cgroup,        // whatever runs in or below the v2 cgroup whose id is `first`
    process,       // the process `first`, whose user is `uid` and whose start tick is `last`
  };
  Kind kind = Kind::users;
  std::string gpu;  // its address; empty for every GPU
  uint64_t first = 0, last = 0;
  uid_t uid = 0;

  bool operator==(const Pass&) const = default;
};

struct Observed {
  std::vector<Pass> passes;
  std::string why_no_guard;  // if not empty, the guard must close nothing
  std::string scheduler;     // the title of one whose daemon runs here
  // Addresses, of instances where a GPU is cut up.
  std::vector<std::string> in_use;              // a process that is not part of the GPU's hold computes on it
  std::vector<std::string> leased;              // by a cooperative lease
  std::vector<std::string> faulty;              // no program can compute on it
  std::map<std::string, uint64_t> memory_size;  // in bytes, where the driver tells it
  std::vector<std::string>
      stale;  // the ids of leases that have long been idle, or of which only a daemon is left
  std::map<std::string, int64_t> idle_seconds;  // for the history, by Hold::record_name
};

std::vector<Pass> decode_passes(const Json& list);

// Only root can read it, for it names processes that /proc may hide. The code is ENOENT where there is none.
Result<Observed> read_observed(const Ledger& ledger);

// False where the driver shows, at no cost, that nobody computes, and no cooperative lease has a record.
bool may_be_in_use(const Node& node);

}  // namespace gpufence
