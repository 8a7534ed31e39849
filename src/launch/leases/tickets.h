// The service's queue, as it keeps it in /run/gpufence/queue so that a restart costs nobody their place. Only
// root writes there, and anyone may read.
#pragma once

#include "holds/ledger.h"
#include "policy/queue.h"

namespace gpufence {

// A place in a queue.
struct Ticket {
  Hold lease;  // as it will be, but for its GPUs; `since` is when it was asked for
  Need need;
  Turn turn;
  size_t command_words = 0;  // how many of the launch's last arguments are the command
};

Json encode_need(const Need& need);
Need decode_need(const Json& record);
// The need in a user's request, if the node could ever meet it.
Result<Need> need_in(const Json& request, const Node& node);

Result<std::vector<std::string>> ticket_ids(const Ledger& ledger);
// In the order in which they will be served. A damaged one is passed over.
Result<std::vector<Ticket>> read_tickets(const Ledger& ledger);
Result<Ticket> read_ticket(const Ledger& ledger, const std::string& id);
Result<void> write_ticket(const Ledger& ledger, const Ticket& ticket);
Result<void> remove_ticket(const Ledger& ledger, const std::string& id);

// Whether the launch that asked for this lease lives, and has not taken a cooperative one meanwhile.
bool is_waiting(const Hold& lease);

// What users call the lease with this mark.
std::string lease_id(uint64_t mark);

}  // namespace gpufence
