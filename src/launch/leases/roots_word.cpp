#include "launch/leases/roots_word.h"

#include <sys/stat.h>

#include "base/text.h"
#include "fence/service_protocol.h"
#include "holds/calendar.h"
#include "holds/leftovers.h"
#include "node/guard_notice.h"
#include "node/reach.h"
#include "policy/supply.h"

namespace gpufence {

Result<std::vector<Hold>> holds_in_the_way(const Node& node, const Need& need) {
  std::vector<Hold> holds = TRY(Ledger().list()).holds;
  std::erase_if(holds, [&](const Hold& hold) {
    if (hold.gpus.empty() || hold.kind == kFenceOnly || hold.kind == kReservation || hold.kind == kDrain)
      return true;
    if (hold.kind != kLease) return geteuid() == 0 ? need.by_name : !hold.is_established();
    // The cgroup tells also where /proc hides the processes.
    const Result<std::optional<pid_t>> process = live_process_of(hold);
    return process && !*process &&
           std::none_of(hold.gpus.begin(), hold.gpus.end(),
                        [&](const std::string& address) { return guard_closes(node, address); });
  });
  return holds;
}

std::vector<Hold> bookings_in_the_way() {
  std::vector<Hold> bookings = read_calendar(kReservation).value_or({}).holds;
  const int64_t now = time(nullptr);
  std::erase_if(bookings, [&](const Hold& booking) {
    return booking.uid == geteuid() || booking.until <= now || booking.since >= now + kBookingHorizonS;
  });
  for (Hold& drain : read_calendar(kDrain).value_or({}).holds) bookings.push_back(std::move(drain));
  return bookings;
}

bool guard_closes(const Node& node, const std::string& address) {
  const std::optional<GpuRef> ref = node.at_address(address);
  const std::optional<GuardNotice> notice = read_guard_notice();
  return ref && notice && contains(notice->closed, node[ref->gpu].address) && !node.nodes_of(*ref).empty() &&
         verdict_on(node.nodes_of(*ref).back().path) == Verdict::denied_by_cgroup;
}

Result<void> ServiceTickets::merge_into(std::vector<const Ticket*>& queue) {
  const Ledger ledger;
  const std::vector<std::string> ids = TRY(ticket_ids(ledger));
  if (ids.empty()) return {};
  std::set<std::string> known;
  for (const Ticket* ticket : queue) known.insert(ticket->lease.id);
  for (const std::string& id : ids) {
    if (known.contains(id)) continue;
    if (!tickets_.contains(id)) {
      Result<Ticket> ticket = read_ticket(ledger, id);
      if (!ticket) continue;
      tickets_.emplace(id, ticket.take());
    }
    const Ticket& ticket = tickets_.at(id);
    if (is_waiting(ticket.lease)) queue.push_back(&ticket);
  }
  std::stable_sort(queue.begin(), queue.end(),
                   [](const Ticket* a, const Ticket* b) { return a->turn < b->turn; });
  return {};
}

bool ServiceTickets::has(const Ticket* ticket) const {
  const auto found = tickets_.find(ticket->lease.id);
  return found != tickets_.end() && &found->second == ticket;
}

int64_t service_start_ms() {
  struct stat status {};
  if (stat(kServiceSocket, &status) != 0) return 0;
  return status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1'000'000;
}

}  // namespace gpufence
