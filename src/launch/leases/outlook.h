// What a cooperative waiter could have now. There is no arbiter: each applies the same rules to the same
// tickets.
#pragma once

#include "launch/leases/activity.h"
#include "launch/leases/lease.h"
#include "launch/leases/roots_word.h"
#include "policy/supply.h"

namespace gpufence {

// A waiter that leaves its share untaken this long is frozen, or stopped where we cannot see it.
inline constexpr int64_t kOverdueMs = 5000;
inline constexpr size_t kFront = 16;  // the part of the queue that is examined closely

struct Outlook {
  Board board;
  std::vector<Hold> holds;  // root's
  std::vector<GpuUser> intruders;
  Turn turn;  // the waiter's own
  size_t ahead = 0;
  Share share;
  std::vector<pid_t> blockers;  // whose end may change this
  bool may_change_unannounced = false;
};

class Lookout {
 public:
  Lookout(const Node& node, const LeaseRequest& request, BoardReader& reader)
      : node_(node), request_(request), reader_(reader) {}

  // With no `turn`, as a newcomer, or with the place that the service gave the request.
  Result<Outlook> look(std::optional<Turn> turn);

  // Takes those of `share` that cannot work out of later looks, and says whether there were any. Fails where
  // the request can then never be met.
  Result<bool> some_are_unusable(const Addresses& share, bool has_waited);

 private:
  Result<Supply> read_supply(Outlook& outlook);
  Turn first_turn(const Board& board, bool any_is_free);
  std::vector<const Ticket*> those_ahead(Outlook& outlook) const;
  bool leaves_enough(const std::vector<const Ticket*>& ahead, Supply supply) const;
  void learn_numa_nodes(Supply& supply) const;
  std::vector<GpuUser> computing_on(const std::vector<GpuRef>& gpus);
  void learn_what_is_in_use(Supply& supply, Outlook& outlook);
  void learn_what_is_stale(Supply& supply, const Outlook& outlook);
  void serve_in_turn(const std::vector<const Ticket*>& ahead, Supply& supply, Outlook& outlook);
  int nvml_limit_ms() const;

  const Node& node_;
  const LeaseRequest& request_;
  BoardReader& reader_;
  const std::vector<GpuRef> parts_ = node_.smallest_parts(node_.whole_gpus());
  const Addresses all_ = node_.addresses_of(parts_);

  ServiceTickets service_tickets_;
  bool is_from_service_ = false;
  Addresses gone_;
  std::map<uint64_t, int64_t> due_since_;
  int64_t nvml_is_hung_until_ = 0;
};

}  // namespace gpufence
