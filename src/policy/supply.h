// Who gets which GPU next. No I/O and no clock: times are seconds since the epoch, and are passed in.
//
// Requests are served in the queue's order. The first that cannot be met has GPUs set aside, so that it is
// not starved.
#pragma once

#include "holds/hold.h"
#include "policy/queue.h"

namespace gpufence {

inline constexpr int64_t kUnknownTime = INT64_MAX;
// A run with no time limit is kept from a GPU that someone else has booked from this soon.
inline constexpr int64_t kBookingHorizonS = int64_t{24} * 3600;

// What a machine has left to give.
struct Supply {
  struct Part {
    bool is_leased = false;
    bool is_in_use = false;  // by a process that has no hold of it
    bool is_stuck =
        false;  // nobody knows when it will be free: it is a job's, drained, faulty, or its holder is idle
    int64_t free_at = 0;  // when the last of its leases must end
    uint64_t room = 0;    // the memory that runs may yet share
    // It is set aside for an earlier request, which cannot start before this. 0 where it is not.
    int64_t aside_until = 0;
    int numa_node = -1;
    std::set<uid_t> users;  // of its leases

    bool is_free() const { return !is_leased && !is_stuck; }
  };
  std::map<std::string, Part> parts;  // GPUs and MIG instances, by address
  int64_t now = 0;
  std::vector<Hold> reservations;
  std::optional<size_t> gpus_per_user;  // but for root
  std::set<uid_t> at_limit;  // whose later requests must not overtake one that waits for that limit

  // `is_stale` says that its holder is idle, or has left only a daemon behind.
  void add(const Hold& hold, bool is_stale = false);
  bool has_free() const;
};

// Every part of the node, less the established holds. `memory_size` is by address, where it is known.
Supply supply_of(const Node& node, const std::vector<Hold>& holds, const std::vector<std::string>& stale = {},
                 const std::map<std::string, uint64_t>& memory_size = {});

struct Share {
  Addresses gpus;
  bool is_enough = false;  // otherwise they are set aside
  int64_t start = 0;       // for those set aside: when the request can start at the latest
  bool is_at_limit = false;
};

// For the next request in the queue. Changes nothing, so the caller may yet pass over the request.
Share share_of(const Need& need, uid_t uid, const Supply& supply);
void take(const Share& share, const Need& need, uid_t uid, Supply& supply);

}  // namespace gpufence
