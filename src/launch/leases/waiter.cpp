#include "launch/leases/waiter.h"

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "holds/ledger.h"
#include "launch/leases/from_service.h"
#include "launch/leases/holders_text.h"
#include "launch/leases/waiting.h"
#include "node/discover.h"
#include "policy/supply.h"
#include "process/exit_watch.h"
#include "schedulers/jobs.h"

namespace gpufence {
namespace {

// A waiter that leaves its share untaken this long is frozen, or stopped where we cannot see it.
constexpr int64_t kOverdueMs = 5000;
constexpr size_t kFront = 16;  // the part of the queue that is examined closely
// A release wakes every waiter, so each lets those ahead of it go first.
constexpr int64_t kMsPerPlace = 10;
constexpr int64_t kLongestDeferenceMs = 2000;
constexpr int64_t kLongestSleepMs = 600'000;
constexpr int64_t kHungLastsMs = 60'000;

// What one look at the board came to.
struct Outlook {
  Board board;
  std::vector<GpuUser> intruders;
  std::vector<Hold> jobs;  // of a scheduler
  size_t ahead = 0;
  Share share;
  std::vector<pid_t> blockers;  // whose end may change this
  bool may_change_unannounced = false;
};

class Waiter {
 public:
  Waiter(const Node& node, const LeaseRequest& request, BoardReader reader)
      : node_(node), request_(request), reader_(std::move(reader)) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() {
    if (ticket_) remove_record(ticket_->name);
  }

  Result<Outlook> look() {
    Outlook outlook{TRY(reader_.read(all_))};
    Supply supply = supply_of(node_, {});
    supply.now = epoch_ms() / 1000;
    supply.add({.kind = kLease, .gpus = {outlook.board.held.begin(), outlook.board.held.end()}});
    supply.add({.kind = kDrain, .gpus = {gone_.begin(), gone_.end()}});
    if (request_.scope.empty()) TRY(leave_jobs_their_gpus(supply, outlook));
    if (!ticket_) turn_ = first_turn(outlook.board, supply.has_free());
    const std::vector<const Record*> ahead = those_ahead(outlook);
    const auto by_count = [](const Record* ticket) { return !ticket->need.by_name; };
    if (supply.has_free() && (!request_.need.by_name || std::any_of(ahead.begin(), ahead.end(), by_count))) {
      learn_numa_nodes(supply);
      if (request_.scope.empty() && (ahead.size() < kFront || leaves_enough(ahead, supply)))
        learn_what_is_in_use(supply, outlook);
    }
    serve_in_turn(ahead, supply, outlook);
    note_holders(outlook);
    return outlook;
  }

  Result<std::optional<Addresses>> foresee() {
    while (true) {
      Share share = TRY(look()).share;
      if (!share.is_enough) return std::optional<Addresses>();
      if (!TRY(some_are_unusable(share.gpus))) return std::optional(std::move(share.gpus));
    }
  }

  Result<Lease> wait() {
    const int64_t deadline = request_.wait_ms ? start_ + *request_.wait_ms : INT64_MAX;
    while (true) {
      const Outlook outlook = TRY(look());
      if (outlook.share.is_enough) {
        if (TRY(some_are_unusable(outlook.share.gpus))) continue;
        std::optional<Lease> lease = TRY(Lease::take(outlook.share.gpus, request_, reader_));
        if (lease) return std::move(*lease);
        if (++races_lost_ < kFront) continue;
      }
      const int64_t now = monotonic_ms();
      // A job that has just ended frees its GPUs "at once", also for someone who will not wait.
      if (now >= deadline && (now >= deadline + kOverdueMs || !TRY(is_about_to_change(outlook))))
        return gave_up(node_, request_, holders(outlook), outlook.ahead);
      if (now < deadline) TRY(keep_ticket());
      if (now < deadline && now >= start_ + kQuietWaitMs) tell(outlook);
      sleep(outlook,
            now < deadline ? std::min(deadline, told_place_ ? INT64_MAX : start_ + kQuietWaitMs) - now : 1);
    }
  }

 private:
  Turn first_turn(const Board& board, bool any_is_free) const {
    std::vector<Queued> queue;
    queue.reserve(board.queue.size());
    for (const Record* ticket : board.queue) queue.push_back({ticket->uid, ticket->turn});
    const auto last_served = board.leases.empty() ? std::nullopt : std::optional(board.leases.back().uid);
    return next_turn(queue, geteuid(), last_served, any_is_free, monotonic_ms());
  }

  std::vector<const Record*> those_ahead(Outlook& outlook) const {
    std::vector<const Record*> ahead;
    for (const Record* ticket : outlook.board.queue) {
      if (ticket_ && ticket->name == ticket_->name) break;
      if (turn_ < ticket->turn) break;
      if (ahead.size() >= kFront || !is_suspended(*ticket)) ahead.push_back(ticket);
    }
    outlook.ahead = ahead.size();
    return ahead;
  }

  bool leaves_enough(const std::vector<const Record*>& ahead, Supply supply) const {
    for (const Record* ticket : ahead)
      take(share_of(ticket->need, ticket->uid, supply), ticket->need, ticket->uid, supply);
    return share_of(request_.need, geteuid(), supply).is_enough;
  }

  void learn_numa_nodes(Supply& supply) const {
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (!supply.parts[all_[i]].is_free()) continue;
      const std::string content = read_file(node_[parts_[i].gpu].sysfs + "/numa_node").value_or("");
      if (const auto number = parse_number<int>(trim(content))) supply.parts[all_[i]].numa_node = *number;
    }
  }

  // Root alone may name a GPU that a scheduler has given to a job.
  Result<void> leave_jobs_their_gpus(Supply& supply, Outlook& outlook) const {
    outlook.jobs = TRY(Ledger().list()).holds;
    std::erase_if(outlook.jobs, [&](const Hold& hold) {
      if (hold.kind != kLease && geteuid() == 0 && request_.need.by_name) return true;
      return hold.gpus.empty() || hold.kind == kFenceOnly || (!hold.is_established() && geteuid() != 0);
    });
    for (const Hold& hold : outlook.jobs) {
      supply.add(hold);
      if (hold.kind == kReservation) supply.reservations.push_back(hold);
      outlook.may_change_unannounced = true;
    }
    return {};
  }

  void learn_what_is_in_use(Supply& supply, Outlook& outlook) {
    std::vector<GpuRef> free;
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (supply.parts[all_[i]].is_free()) free.push_back(parts_[i]);
    }
    Activity activity = find_computing(node_, free, nvml_limit_ms());
    if (activity.nvml_failure && activity.nvml_failure->code == ETIMEDOUT)
      nvml_is_hung_until_ = monotonic_ms() + kHungLastsMs;
    outlook.intruders = std::move(activity.users);
    for (const GpuUser& user : outlook.intruders) {
      supply.parts[node_.address_of(user.gpu)].is_in_use = true;
      outlook.blockers.push_back(user.pid);
      outlook.may_change_unannounced = true;
    }
  }

  int nvml_limit_ms() const { return monotonic_ms() < nvml_is_hung_until_ ? 0 : nvml_patience_ms(request_); }

  void serve_in_turn(const std::vector<const Record*>& ahead, Supply& supply, Outlook& outlook) {
    const int64_t now = monotonic_ms();
    std::map<uint64_t, int64_t> due_since;
    for (const Record* ticket : ahead) {
      if (!supply.has_free()) break;
      const Share share = share_of(ticket->need, ticket->uid, supply);
      if (share.gpus.empty()) continue;
      outlook.blockers.push_back(ticket->pid);
      outlook.may_change_unannounced = true;
      const uint64_t token = ticket->name.token;
      if (share.is_enough) due_since[token] = due_since_.contains(token) ? due_since_[token] : now;
      if (!share.is_enough || now - due_since[token] <= kOverdueMs)
        take(share, ticket->need, ticket->uid, supply);
    }
    due_since_ = std::move(due_since);
    outlook.share = share_of(request_.need, geteuid(), supply);
  }

  static void note_holders(Outlook& outlook) {
    std::set<std::string> unexplained = outlook.board.held;
    for (const Record& lease : outlook.board.leases) {
      outlook.blockers.push_back(lease.keeper);
      for (const std::string& address : lease.gpus) unexplained.erase(address);
    }
    if (!unexplained.empty() || outlook.share.is_enough) outlook.may_change_unannounced = true;
  }

  Result<bool> some_are_unusable(const Addresses& share) {
    const std::optional<Node> newer =
        ticket_ ? std::optional(TRY(discover_node(Recall::own_too))) : std::nullopt;
    const Node& node = newer ? *newer : node_;
    const auto [gone, cause] = find_unusable(node, share, nvml_limit_ms());
    gone_.insert(gone.begin(), gone.end());
    if (!cause) return false;
    Supply left = supply_of(node_, {});
    left.add({.kind = kDrain, .gpus = {gone_.begin(), gone_.end()}});
    if (!share_of(request_.need, 0, left).is_enough) return *cause;
    return true;
  }

  Result<bool> is_about_to_change(const Outlook& outlook) {
    if (outlook.share.is_enough || !TRY(ending_leases(outlook.board.leases)).empty()) return true;
    // Another launch may have a lock for a moment, and let go of it again.
    return outlook.may_change_unannounced && ++last_looks_ < kFront / 4;
  }

  // Writes the ticket, and writes it again if someone has deleted it.
  Result<void> keep_ticket() {
    if (ticket_ && exists(ticket_->name.path())) return {};
    if (!ticket_) {
      ticket_locks_.emplace(TRY(Locks::open()));
      // A sweep's launches arrive together, and do not see each other's tickets.
      while (!TRY(ticket_locks_->take(turn_byte(request_.scope, geteuid(), turn_.round))))
        turn_ = {turn_.round + 1, true, turn_.arrival};
      const RecordName name{RecordKind::ticket, request_.terms.mark};
      TRY(ticket_locks_->take(ticket_byte(name.token)));
      ticket_ = Record{.name = name,
                       .pid = getpid(),
                       .scope = request_.scope,
                       .since_ms = epoch_ms(),
                       .command_words = request_.command_words,
                       .need = request_.need,
                       .turn = turn_};
    }
    TRY(write_record(*ticket_));
    if (request_.on_queued) request_.on_queued();
    return {};
  }

  // Sleeps on the blockers themselves. What no process's end announces is looked for again, soon at first,
  // and more rarely the further back the waiter is.
  void sleep(const Outlook& outlook, int64_t at_most_ms) {
    ExitWatch watch;
    bool must_poll = outlook.may_change_unannounced;
    for (const pid_t pid : outlook.blockers) must_poll = !watch.add(pid) || must_poll;
    const auto place = static_cast<int64_t>(outlook.ahead + 1);
    const int64_t deference = std::min((place - 1) * kMsPerPlace, kLongestDeferenceMs);
    pause_ms_ = std::min({std::max(2 * pause_ms_, deference + 1), 2000 * place * place, kLongestSleepMs});
    const int64_t start = monotonic_ms();
    const int64_t limit =
        std::min(at_most_ms, must_poll ? pause_ms_ : std::min(60'000 * place, kLongestSleepMs));
    const bool woken = watch.wait(limit);
    if (woken || !must_poll) pause_ms_ = 0;
    if (woken) ExitWatch().wait(std::clamp<int64_t>(at_most_ms - (monotonic_ms() - start), 0, deference));
  }

  std::vector<std::string> holders(const Outlook& outlook) const {
    return describe_holders(node_, outlook.board, outlook.jobs, outlook.intruders);
  }

  void tell(const Outlook& outlook) {
    const size_t place = outlook.ahead + 1;
    if (told_place_ == place || !request_.on_wait) return;
    request_.on_wait(
        waiting_news(node_, request_, told_place_ ? std::vector<std::string>() : holders(outlook), place));
    told_place_ = place;
  }

  const Node& node_;
  const LeaseRequest& request_;
  BoardReader reader_;
  const std::vector<GpuRef> parts_ = node_.smallest_parts(node_.whole_gpus());
  const Addresses all_ = node_.addresses_of(parts_);
  const int64_t start_ = monotonic_ms();

  std::set<std::string> gone_;
  Turn turn_;
  std::optional<Locks> ticket_locks_;
  std::optional<Record> ticket_;
  std::map<uint64_t, int64_t> due_since_;
  std::optional<size_t> told_place_;
  int64_t pause_ms_ = 0;
  int64_t nvml_is_hung_until_ = 0;
  size_t races_lost_ = 0;
  size_t last_looks_ = 0;
};

}  // namespace

Result<Lease> wait_for_lease(const Node& node, const LeaseRequest& request) {
  // Root may name a GPU that a scheduler has given to a job, which the service would wait for.
  const bool overrules = geteuid() == 0 && request.need.by_name && running_scheduler(Environment::current());
  if (request.scope.empty() && !overrules) {
    if (std::optional<Lease> lease = TRY(lease_from_service(node, request))) return std::move(*lease);
  }
  if (request.terms.memory > 0) return needs_service("--memory");
  return Waiter(node, request, TRY(BoardReader::open(request.scope))).wait();
}

Result<std::optional<Addresses>> foresee_lease(const Node& node, const LeaseRequest& request) {
  return Waiter(node, request, TRY(BoardReader::open(request.scope))).foresee();
}

}  // namespace gpufence
