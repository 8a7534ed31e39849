#include "launch/leases/outlook.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "holds/calendar.h"
#include "launch/drains.h"
#include "launch/leases/waiting.h"
#include "node/discover.h"

namespace gpufence {
namespace {

constexpr int64_t kHungLastsMs = 60'000;

}  // namespace

Result<Outlook> Lookout::look(std::optional<Turn> turn) {
  Outlook outlook{TRY(reader_.read(all_))};
  if (request_.scope.empty()) TRY(service_tickets_.merge_into(outlook.board.queue));
  Supply supply = TRY(read_supply(outlook));
  outlook.turn = turn ? *turn : first_turn(outlook.board, supply.has_free());
  // Without the service, a lease would not open these. Someone who has a place waits for it to return.
  for (const std::string& address : is_from_service_ ? all_ : Addresses()) {
    if (guard_closes(node_, address)) supply.add({.kind = kDrain, .gpus = {address}});
  }
  const std::vector<const Ticket*> ahead = those_ahead(outlook);
  if (!ahead.empty() && supply.has_free()) learn_what_is_stale(supply, outlook);
  const auto by_count = [](const Ticket* ticket) { return !ticket->need.by_name; };
  if (supply.has_free() && (!request_.need.by_name || std::any_of(ahead.begin(), ahead.end(), by_count))) {
    learn_numa_nodes(supply);
    if (request_.scope.empty() && (ahead.size() < kFront || leaves_enough(ahead, supply)))
      learn_what_is_in_use(supply, outlook);
  }
  serve_in_turn(ahead, supply, outlook);
  return outlook;
}

Result<Supply> Lookout::read_supply(Outlook& outlook) {
  Supply supply = supply_of(node_, {});
  supply.now = time(nullptr);
  supply.add({.kind = kDrain, .gpus = gone_});
  if (request_.scope.empty()) {
    outlook.holds = TRY(holds_in_the_way(node_, request_.need));
    for (Hold& booking : bookings_in_the_way()) outlook.holds.push_back(std::move(booking));
    for (const Hold& drain : read_drains()) supply.add(drain);
    supply.reservations = read_calendar(kReservation).value_or({}).holds;
  }
  std::set<std::string> unexplained = outlook.board.held;
  for (const std::vector<Hold>* holds : {&outlook.board.leases, &outlook.holds}) {
    for (const Hold& hold : *holds) {
      supply.add(hold);
      for (const std::string& address : hold.gpus) {
        if (hold.kind == kLease) unexplained.erase(address);
      }
    }
  }
  supply.add({.kind = kLease, .gpus = {unexplained.begin(), unexplained.end()}});
  for (const auto& [mark, keeper] : outlook.board.keepers) outlook.blockers.push_back(keeper);
  for (const Hold& hold : outlook.holds) {
    if (hold.kind == kLease && is_alive(hold.leader)) outlook.blockers.push_back(hold.leader.pid);
  }
  outlook.may_change_unannounced = !unexplained.empty() || !outlook.holds.empty();
  return supply;
}

Turn Lookout::first_turn(const Board& board, bool any_is_free) {
  std::vector<Queued> queue;
  queue.reserve(board.queue.size());
  for (const Ticket* ticket : board.queue) {
    is_from_service_ = ticket->lease.mark == request_.terms.mark && service_tickets_.has(ticket);
    if (is_from_service_) return ticket->turn;
    queue.push_back({ticket->lease.uid, ticket->turn});
  }
  const auto last_served = board.leases.empty() ? std::nullopt : std::optional(board.leases.back().uid);
  return next_turn(queue, geteuid(), last_served, any_is_free, monotonic_ms());
}

std::vector<const Ticket*> Lookout::those_ahead(Outlook& outlook) const {
  std::vector<const Ticket*> ahead;
  for (const Ticket* ticket : outlook.board.queue) {
    if (ticket->lease.mark == request_.terms.mark || outlook.turn < ticket->turn) break;
    if (ahead.size() >= kFront || !is_suspended(*ticket)) ahead.push_back(ticket);
  }
  outlook.ahead = ahead.size();
  return ahead;
}

bool Lookout::leaves_enough(const std::vector<const Ticket*>& ahead, Supply supply) const {
  for (const Ticket* ticket : ahead)
    take(share_of(ticket->need, ticket->lease.uid, supply), ticket->need, ticket->lease.uid, supply);
  return share_of(request_.need, geteuid(), supply).is_enough;
}

void Lookout::learn_numa_nodes(Supply& supply) const {
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (!supply.parts[all_[i]].is_free()) continue;
    const std::string content = read_file(node_[parts_[i].gpu].sysfs + "/numa_node").value_or("");
    if (const auto number = parse_number<int>(trim(content))) supply.parts[all_[i]].numa_node = *number;
  }
}

std::vector<GpuUser> Lookout::computing_on(const std::vector<GpuRef>& gpus) {
  Activity activity = find_computing(node_, gpus, nvml_limit_ms());
  if (activity.nvml_failure && activity.nvml_failure->code == ETIMEDOUT)
    nvml_is_hung_until_ = monotonic_ms() + kHungLastsMs;
  return std::move(activity.users);
}

void Lookout::learn_what_is_in_use(Supply& supply, Outlook& outlook) {
  std::vector<GpuRef> free;
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (supply.parts[all_[i]].is_free()) free.push_back(parts_[i]);
  }
  outlook.intruders = computing_on(free);
  for (const GpuUser& user : outlook.intruders) {
    supply.parts[node_.address_of(user.gpu)].is_in_use = true;
    outlook.blockers.push_back(user.pid);
    outlook.may_change_unannounced = true;
  }
}

// Where the command has ended and nothing computes, only a daemon is left, which may stay for ever. No GPU is
// set aside for a request that waits for that.
void Lookout::learn_what_is_stale(Supply& supply, const Outlook& outlook) {
  const std::set<uint64_t> ending = ending_leases(outlook.board).value_or({});
  for (const Hold& lease : outlook.board.leases) {
    if (is_alive(lease.leader) || ending.contains(lease.mark)) continue;
    if (computing_on(gpus_at(node_, lease.gpus).value_or({})).empty()) supply.add(lease, true);
  }
}

void Lookout::serve_in_turn(const std::vector<const Ticket*>& ahead, Supply& supply, Outlook& outlook) {
  const int64_t now = monotonic_ms();
  std::map<uint64_t, int64_t> due_since;
  for (const Ticket* ticket : ahead) {
    if (!supply.has_free()) break;
    const Hold& lease = ticket->lease;
    const Share share = share_of(ticket->need, lease.uid, supply);
    if (share.gpus.empty()) continue;
    outlook.blockers.push_back(lease.leader.pid);
    outlook.may_change_unannounced = true;
    if (share.is_enough)
      due_since[lease.mark] = due_since_.contains(lease.mark) ? due_since_[lease.mark] : now;
    const int64_t patience = kOverdueMs + (service_tickets_.has(ticket) ? kServiceMayBeAwayMs : 0);
    if (!share.is_enough || now - due_since[lease.mark] <= patience)
      take(share, ticket->need, lease.uid, supply);
  }
  due_since_ = std::move(due_since);
  outlook.share = share_of(request_.need, geteuid(), supply);
  if (outlook.share.is_enough) outlook.may_change_unannounced = true;
}

int Lookout::nvml_limit_ms() const {
  return monotonic_ms() < nvml_is_hung_until_ ? 0 : nvml_patience_ms(request_);
}

Result<bool> Lookout::some_are_unusable(const Addresses& share, bool has_waited) {
  const std::optional<Node> newer =
      has_waited ? std::optional(TRY(discover_node(Recall::own_too))) : std::nullopt;
  const auto [gone, cause] = find_unusable(newer ? *newer : node_, share, nvml_limit_ms());
  if (!cause) return false;
  gone_.insert(gone_.end(), gone.begin(), gone.end());
  Supply left = supply_of(node_, {});
  left.add({.kind = kDrain, .gpus = gone_});
  if (!share_of(request_.need, 0, left).is_enough) return *cause;
  return true;
}

}  // namespace gpufence
