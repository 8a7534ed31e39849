#include "service/queue.h"

#include <ctime>

#include "base/clock.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "holds/admit.h"
#include "launch/leases/machine_supply.h"
#include "process/marked.h"
#include "schedulers/witness.h"

namespace gpufence {
namespace {

constexpr size_t kWaitersPerUser = 2048;
// After a restart: how long GPUs are set aside for a waiter that has not asked again, and how long it has its
// place.
constexpr int64_t kTimeToReturnMs = 5000, kPlaceIsKeptMs = 60'000;

// With the site's time limit, unless it has a shorter one.
Result<Need> within_limits(Need need, uid_t uid, const Limits& limits, const Observed& observed) {
  if (uid != 0 && need.count > limits.gpus_per_user.value_or(SIZE_MAX))
    return fail("{} can never be had: the limit here is {} for each user", counted(need.count, "GPU"),
                *limits.gpus_per_user);
  if (need.seconds > limits.time_s.value_or(INT64_MAX))
    return fail("--time is more than this machine's limit of {} seconds", *limits.time_s);
  if (need.seconds == 0) need.seconds = limits.time_s.value_or(0);
  const auto is_too_small = [&](const std::string& address) {
    return !observed.memory_size.contains(address) || observed.memory_size.at(address) < need.memory;
  };
  if (need.memory == 0) return need;
  for (Addresses& pool : need.pools) std::erase_if(pool, is_too_small);
  std::erase_if(need.pools, [&](const Addresses& pool) { return pool.size() < need.count; });
  if (need.pools.empty())
    return fail("--memory can never be had: too few of the GPUs are known to have {} MiB", need.memory >> 20);
  return need;
}

// As by Ctrl-Z, or in a frozen cgroup.
bool is_suspended(pid_t pid) {
  if (proc_stat(pid).value_or(ProcStat{}).state == 'T') return true;
  const Result<Fd> cgroup = open_cgroup({CgroupVersion::v2, cgroups_of(pid).value_or({}).v2.value_or("/")});
  return cgroup &&
         has_text(read_file("cgroup.events", kDefaultFileLimit, cgroup->get()).value_or(""), "frozen 1");
}

}  // namespace

Result<std::string> cancelled_by(const Hold& hold, uid_t caller, const std::string& reason) {
  if (caller != 0 && caller != hold.uid)
    return fail("{} is another user's, and only root can cancel that", hold.id).with_code(EPERM);
  return text("{}{}{}", caller == hold.uid ? "its owner" : "root", reason.empty() ? "" : ": ",
              reason.substr(0, kLongestName));
}

Queue::Queue(const Site& site, Children& children, Locks locks, size_t most_waiters)
    : site_(site),
      children_(children),
      locks_(std::move(locks)),
      most_waiters_(most_waiters),
      started_ms_(monotonic_ms()) {
  for (const Hold& lease : site.ledger.list(kLease).value_or({}).holds) {
    for (const std::string& address : lease.gpus) static_cast<void>(locks_.take(gpu_byte("", address)));
    log_failure("the queue", remove_ticket(site.ledger, lease.id));
    last_served_ = lease.uid;
  }
  for (Ticket& ticket : read_tickets(site.ledger).value_or({})) waiters_.push_back({std::move(ticket)});
}

Result<void> Queue::join(Caller& caller, const Json& request, const Observed& observed) {
  const std::string id = lease_id(number_at(request, "mark"));
  const std::optional<Hold> held = TRY(site_.ledger.find(kLease, id));
  auto waiter = find(id);
  const Hold* known = held ? &*held : waiter != waiters_.end() ? &waiter->ticket.lease : nullptr;
  if (known != nullptr && (known->leader != caller.process() || known->uid != caller.uid()))
    return fail("another launch has the id {}", id);
  if (held && (!is_true_at(request, "instead") || !held->fence.empty())) {
    send_packet(caller.connection(), {{"granted", held->gpus}});
    return {};
  }

  if (waiter == waiters_.end()) waiter = TRY(add(caller, request, held, observed));
  waiter->connection = caller.take_connection();
  waiter->wants_receipt = is_true_at(request, "receipt");
  waiter->told_place = 0;
  has_news = true;
  return {};
}

Result<Queue::Waiters::iterator> Queue::add(const Caller& caller, const Json& request,
                                            const std::optional<Hold>& earlier, const Observed& observed) {
  std::vector<Queued> queued;
  for (const Waiter& waiter : waiters_) queued.push_back({waiter.ticket.lease.uid, waiter.ticket.turn});
  const size_t own =
      std::count_if(queued.begin(), queued.end(), [&](const Queued& q) { return q.uid == caller.uid(); });
  if (own >= std::min(kWaitersPerUser, most_waiters_ / 2) || queued.size() >= most_waiters_)
    return fail("the queue is full: {} requests wait, and {} of them are yours", queued.size(), own);
  const Need need =
      TRY(within_limits(TRY(need_in(request, site_.node)), caller.uid(), site_.config.limits, observed));
  const bool any_is_free = supply_of(site_.node, TRY(site_.ledger.list()).holds).has_free();
  const auto mark = static_cast<uint64_t>(number_at(request, "mark"));
  const Ticket ticket{{.kind = kLease,
                       .id = lease_id(mark),
                       .uid = caller.uid(),
                       .said_by = SaidBy::service,
                       .since = time(nullptr),
                       .cgroup = earlier.value_or(Hold{}).cgroup,
                       .leader = caller.process(),
                       .mark = mark,
                       .name = text_at(request, "name").substr(0, kLongestName)},
                      need,
                      next_turn(queued, caller.uid(), last_served_, any_is_free, monotonic_ms()),
                      static_cast<size_t>(number_at(request, "command_words"))};
  if (!is_outer_mark(mark)) return fail("the request has no mark");
  if (earlier) {
    TRY(release(site_, kLease, earlier->id, "a fault of the GPU"));
    unlock(earlier->gpus);
  }
  const auto behind = std::find_if(waiters_.begin(), waiters_.end(),
                                   [&](const Waiter& w) { return ticket.turn < w.ticket.turn; });
  const auto waiter = waiters_.insert(behind, {.ticket = ticket, .is_placed = false});
  place(caller, ticket);
  if (find(ticket.lease.id) == waiters_.end()) return fail("the service cannot start a process");
  return waiter;
}

// The waiter gets its cgroup at once, so that handing it a GPU later takes no move. One that cannot be moved,
// as under a debugger, is known by its mark alone.
void Queue::place(const Caller& caller, const Ticket& ticket) {
  const auto work = [&] {
    Ticket placed = ticket;
    const Result<PinnedCaller> pinned = PinnedCaller::pin(caller);
    if (pinned && placed.lease.cgroup.path.empty()) {
      placed.lease.cgroup =
          enter_own_cgroup({.parent = note_managers(caller.cgroups().value_or({})),
                            .pid = caller.process().pid,
                            .own_name = text("{}.lease.{}", kOwnCgroupPrefix, ticket.lease.id)})
              .value_or({});
    }
    const Result<void> written = write_ticket(site_.ledger, placed);
    if (!written) send_error(caller.connection(), written.error());
    return static_cast<bool>(written);
  };
  children_.start(caller.uid(), work, [this, id = ticket.lease.id](bool /*succeeded*/) {
    const auto waiter = find(id);
    Result<Ticket> placed = read_ticket(site_.ledger, id);
    waiter->is_placed = has_news = true;
    if (placed && waiter->wants_receipt) send_packet(waiter->connection.get(), {{"receipt", true}});
    if (placed) waiter->ticket = placed.take();
    if (!placed || !waiter->connection) drop(waiter, false);
  });
}

bool Queue::is_passed_over(const Waiter& waiter) const {
  if (!waiter.connection &&
      (monotonic_ms() > started_ms_ + kTimeToReturnMs || !is_waiting(waiter.ticket.lease)))
    return true;
  return is_suspended(waiter.ticket.lease.leader.pid);
}

std::map<std::string, Addresses> Queue::decide(const std::vector<Hold>& holds, const Observed& observed,
                                               Supply* left) const {
  std::map<std::string, Addresses> grants;
  if (waiters_.empty() && left == nullptr) return grants;
  Supply supply = machine_supply(site_, holds, observed);
  for (auto& [address, part] : supply.parts) {
    if (part.is_free() && locks_.is_taken(gpu_byte("", address)).value_or(true))
      supply.add({.kind = kLease, .gpus = {address}});
  }
  for (auto waiter = waiters_.begin(); waiter != waiters_.end() && supply.has_free(); ++waiter) {
    const Ticket& ticket = waiter->ticket;
    const Share share = share_of(ticket.need, ticket.lease.uid, supply);
    if (!share.gpus.empty() && is_passed_over(*waiter)) continue;
    take(share, ticket.need, ticket.lease.uid, supply);
    if (share.is_enough && waiter->connection) grants[ticket.lease.id] = share.gpus;
  }
  if (left != nullptr) *left = std::move(supply);
  return grants;
}

Result<Json> Queue::foresee(uid_t uid, const Json& request, const Observed& observed) const {
  const Need need = TRY(within_limits(TRY(need_in(request, site_.node)), uid, site_.config.limits, observed));
  Supply left;
  decide(TRY(site_.ledger.list()).holds, observed, &left);
  const Share share = share_of(need, uid, left);
  return Json{{"granted", share.is_enough ? share.gpus : Addresses()}};
}

bool Queue::could_serve(const std::vector<Hold>& holds, const Observed& observed) const {
  return !decide(holds, observed).empty();
}

void Queue::serve(const std::vector<Hold>& holds, const Observed& observed) {
  has_news = false;
  const std::map<std::string, Addresses> grants = decide(holds, observed);
  size_t place = 0;
  for (auto waiter = waiters_.begin(); waiter != waiters_.end();) {
    const Hold& lease = waiter->ticket.lease;
    const auto share = grants.find(lease.id);
    if (share != grants.end() && waiter->is_placed) {
      const Result<void> granted = grant(*waiter, share->second, observed);
      if (!granted && granted.error().code != EAGAIN) send_error(waiter->connection.get(), granted.error());
      if (granted || granted.error().code != EAGAIN) {
        waiter = drop(waiter, static_cast<bool>(granted));
        continue;
      }
    } else if (!waiter->connection && waiter->is_placed &&
               (!is_waiting(lease) ||
                (monotonic_ms() > started_ms_ + kPlaceIsKeptMs && !is_suspended(lease.leader.pid)))) {
      waiter = drop(waiter, false);
      continue;
    }
    ++place;
    if (waiter->is_placed && waiter->told_place == 0)
      send_packet(waiter->connection.get(), {{"place", waiter->told_place = place}});
    ++waiter;
  }
}

// The code is EAGAIN where a cooperative launch was quicker.
Result<void> Queue::grant(const Waiter& waiter, const Addresses& gpus, const Observed& observed) {
  Hold lease = waiter.ticket.lease;
  lease.gpus = gpus;
  lease.since = 0;
  lease.until = waiter.ticket.need.seconds != 0 ? time(nullptr) + waiter.ticket.need.seconds : 0;
  lease.memory = waiter.ticket.need.memory;
  if (const Result<uint64_t> id = lease.cgroup.version == CgroupVersion::v2 && lease.cgroup.path.size() > 1
                                      ? cgroup_id(lease.cgroup)
                                      : Error{})
    lease.cgroup_ids = {*id};
  const auto take = [&]() -> Result<void> {
    for (const std::string& address : gpus) {
      if (!TRY(locks_.take(gpu_byte("", address)))) return Error{.code = EAGAIN};
    }
    TRY(admit(site_, {.hold = lease, .is_command = true}));
    return {};
  };
  if (Result<void> taken = take(); !taken) {
    unlock(gpus);
    return taken;
  }
  Addresses in_use = gpus;
  std::erase_if(in_use, [&](const std::string& address) { return !contains(observed.in_use, address); });
  send_packet(waiter.connection.get(), {{"granted", gpus}, {"in_use", in_use}});
  last_served_ = lease.uid;
  has_news = true;  // its end must be watched for
  return {};
}

void Queue::unlock(const Addresses& gpus) const {
  Supply supply = supply_of(site_.node, site_.ledger.list(kLease).value_or({}).holds);
  for (const std::string& address : gpus) {
    if (!supply.parts[address].is_leased) locks_.drop(gpu_byte("", address));
  }
}

Result<bool> Queue::cancel(const std::string& id, uid_t caller, const std::string& reason) {
  const auto waiter = find(id);
  if (waiter == waiters_.end()) return false;
  send_error(waiter->connection.get(),
             fail("this run was cancelled by {}", TRY(cancelled_by(waiter->ticket.lease, caller, reason)))
                 .with_code(ECANCELED));
  leave(waiter);
  return true;
}

std::vector<int> Queue::descriptors() const {
  std::vector<int> all;
  for (const Waiter& waiter : waiters_) all.push_back(waiter.connection.get());
  return all;
}

void Queue::leave(int descriptor) {
  leave(std::find_if(waiters_.begin(), waiters_.end(),
                     [&](const Waiter& w) { return w.connection.get() == descriptor; }));
}

void Queue::leave(Waiters::iterator waiter) {
  if (waiter == waiters_.end()) return;
  waiter->connection.reset();
  if (waiter->is_placed) drop(waiter, false);
  has_news = true;
}

std::set<pid_t> Queue::processes() const {
  std::set<pid_t> pids;
  for (const Waiter& waiter : waiters_) {
    if (waiter.connection) pids.insert(waiter.ticket.lease.leader.pid);
  }
  return pids;
}

Queue::Waiters::iterator Queue::find(const std::string& id) {
  return std::find_if(waiters_.begin(), waiters_.end(),
                      [&](const Waiter& w) { return w.ticket.lease.id == id; });
}

// A waiter that gives up is still in its cgroup for a moment. A hold of no GPU has that removed once it is
// empty.
Queue::Waiters::iterator Queue::drop(Waiters::iterator waiter, bool has_lease) {
  const Hold& lease = waiter->ticket.lease;
  if (!has_lease && !lease.cgroup.path.empty() && !remove_cgroup(lease.cgroup))
    static_cast<void>(admit(
        site_, {.hold = Hold{.kind = kFenceOnly, .id = lease.id, .uid = lease.uid, .cgroup = lease.cgroup},
                .is_command = true}));
  log_failure("the queue", remove_ticket(site_.ledger, lease.id));
  return waiters_.erase(waiter);
}

}  // namespace gpufence
