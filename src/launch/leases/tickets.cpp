#include "launch/leases/tickets.h"

#include <algorithm>

#include "base/json.h"
#include "process/marked.h"

namespace gpufence {
namespace {

Store queue_of(const Ledger& ledger) {
  return Store(ledger.beside().folder() + "/queue");
}

}  // namespace

Json encode_need(const Need& need) {
  return {{"count", need.count},
          {"pools", need.pools},
          {"by_name", need.by_name},
          {"seconds", need.seconds},
          {"memory", need.memory}};
}

Need decode_need(const Json& record) {
  Need need{static_cast<size_t>(std::max<int64_t>(number_at(record, "count"), 0)),
            {},
            is_true_at(record, "by_name"),
            std::clamp<int64_t>(number_at(record, "seconds"), 0, INT32_MAX),
            static_cast<uint64_t>(std::max<int64_t>(number_at(record, "memory"), 0))};
  for (const Json& pool : member(record, "pools"))
    need.pools.push_back(strings_in(pool).value_or(Addresses()));
  return need;
}

Result<Need> need_in(const Json& request, const Node& node) {
  constexpr size_t kMostPools = 4;
  const Need need = decode_need(request);
  if (need.count == 0 || need.pools.empty() || need.pools.size() > kMostPools)
    return fail("the request asks for no GPU");
  for (const Addresses& pool : need.pools) {
    if (node.addresses_of(node.smallest_parts(TRY(gpus_at(node, pool)))) != pool || pool.size() < need.count)
      return fail("the request can never be met");
  }
  return need;
}

Result<Ticket> read_ticket(const Ledger& ledger, const std::string& id) {
  const Json record = TRY(queue_of(ledger).read(id));
  return Ticket{TRY(decode_hold(record)),
                decode_need(record),
                {number_at(record, "round"), is_true_at(record, "repeat"), number_at(record, "arrival")},
                static_cast<size_t>(number_at(record, "command_words"))};
}

Result<std::vector<std::string>> ticket_ids(const Ledger& ledger) {
  return queue_of(ledger).names();
}

Result<std::vector<Ticket>> read_tickets(const Ledger& ledger) {
  std::vector<Ticket> tickets;
  const std::vector<std::string> ids = TRY(ticket_ids(ledger));
  for (const std::string& id : ids) {
    if (Result<Ticket> ticket = read_ticket(ledger, id)) tickets.push_back(ticket.take());
  }
  std::stable_sort(tickets.begin(), tickets.end(),
                   [](const Ticket& a, const Ticket& b) { return a.turn < b.turn; });
  return tickets;
}

Result<void> write_ticket(const Ledger& ledger, const Ticket& ticket) {
  Json record = encode_hold(ticket.lease);
  record.update(encode_need(ticket.need));
  record.update({{"round", ticket.turn.round},
                 {"repeat", ticket.turn.is_repeat},
                 {"arrival", ticket.turn.arrival},
                 {"command_words", ticket.command_words}});
  return queue_of(ledger).write(ticket.lease.id, record);
}

Result<void> remove_ticket(const Ledger& ledger, const std::string& id) {
  return queue_of(ledger).remove(id);
}

bool is_waiting(const Hold& lease) {
  return is_alive(lease.leader) && lock_limit_of(lease.leader.pid).value_or({}).rlim_max != lease.mark;
}

std::string lease_id(uint64_t mark) {
  return text("{:08x}", static_cast<uint32_t>(mark));
}

}  // namespace gpufence
