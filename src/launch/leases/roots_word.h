// What root has given out or promised, for a launch that decides for itself because no service answers.
#pragma once

#include "launch/leases/tickets.h"

namespace gpufence {

// The ledger's holds that keep the caller from GPUs. Only a running service ends its leases, so one whose
// processes have gone is left out, unless the guard still closes its GPUs. Root alone may name a GPU that a
// scheduler has given to a job.
Result<std::vector<Hold>> holds_in_the_way(const Node& node, const Need& need);

// The drains, and other users' reservations that begin soon enough to be in the way.
std::vector<Hold> bookings_in_the_way();

// Of a GPU or a MIG instance.
bool guard_closes(const Node& node, const std::string& address);

// The tickets that the service has left behind.
class ServiceTickets {
 public:
  // Adds those that `queue` lacks and whose launches still wait, and keeps it in order. They are valid until
  // the next call.
  Result<void> merge_into(std::vector<const Ticket*>& queue);
  bool has(const Ticket* ticket) const;

 private:
  std::map<std::string, Ticket> tickets_;
};

// When the service last began to listen, in milliseconds since the epoch; 0 if it never has.
int64_t service_start_ms();

}  // namespace gpufence
