#include "launch/leases/waiter.h"

#include <algorithm>

#include "base/clock.h"
#include "base/files.h"
#include "launch/leases/from_service.h"
#include "launch/leases/holders_text.h"
#include "launch/leases/outlook.h"
#include "launch/leases/waiting.h"
#include "process/exit_watch.h"
#include "schedulers/jobs.h"

namespace gpufence {
namespace {

// A release wakes every waiter, so each lets those ahead of it go first.
constexpr int64_t kMsPerPlace = 10;
constexpr int64_t kLongestDeferenceMs = 2000;
// A look costs in proportion to the queue, so those further back look more rarely.
constexpr int64_t kSleepPerPlaceMs = 100, kShortestSleepMs = 1000, kLongestSleepMs = 30'000;
// How often a sleeper checks its ticket and the service's socket, which costs next to nothing.
constexpr int64_t kGlanceMs = 500;

// Waits in the cooperative queue.
class Waiter {
 public:
  Waiter(const Node& node, const LeaseRequest& request, BoardReader reader, bool prefers_service)
      : node_(node), request_(request), reader_(std::move(reader)), prefers_service_(prefers_service) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { leave(); }

  // None once it is time to ask a service that has started meanwhile.
  Result<std::optional<Lease>> wait() {
    const int64_t deadline = request_.deadline_ms();
    const int64_t quiet_until = request_.start_ms + kQuietWaitMs;
    while (!is_time_to_move()) {
      const Outlook outlook =
          TRY(lookout_.look(ticket_ ? std::optional(ticket_->ticket.turn) : std::nullopt));
      if (outlook.share.is_enough) {
        if (TRY(lookout_.some_are_unusable(outlook.share.gpus, ticket_.has_value()))) continue;
        std::optional<Lease> lease = TRY(Lease::take(node_, outlook.share.gpus, request_, reader_));
        if (lease) return lease;
        if (++races_lost_ < kFront) continue;
      }
      const int64_t now = monotonic_ms();
      // A job that has just ended frees its GPUs "at once", also for someone who will not wait.
      if (now >= deadline && (now >= deadline + kOverdueMs || !TRY(is_about_to_change(outlook))))
        return gave_up(node_, request_, holders(outlook), outlook.ahead);
      if (now < deadline) TRY(keep_ticket(outlook.turn));
      if (now < deadline && now >= quiet_until) tell(outlook);
      TRY(sleep(outlook,
                now < deadline ? std::min(deadline, now < quiet_until ? quiet_until : INT64_MAX) - now : 1));
    }
    return std::optional<Lease>();
  }

  void leave() {
    if (ticket_) unlink(ticket_path(request_.terms.mark).c_str());
    ticket_.reset();
    ticket_locks_.reset();
  }

 private:
  Result<bool> is_about_to_change(const Outlook& outlook) {
    if (outlook.share.is_enough || !TRY(ending_leases(outlook.board)).empty()) return true;
    // Another launch may have a lock for a moment, and let go of it again.
    return outlook.may_change_unannounced && ++last_looks_ < kFront / 4;
  }

  Result<void> keep_ticket(Turn turn) {
    if (ticket_) return file_ticket();
    ticket_locks_.emplace(TRY(Locks::open()));
    // A sweep's launches arrive together, and do not see each other's tickets.
    while (!TRY(ticket_locks_->take(turn_byte(request_.scope, geteuid(), turn.round))))
      turn = {turn.round + 1, true, turn.arrival};
    TRY(ticket_locks_->take(ticket_byte(request_.terms.mark)));
    ticket_ = TicketFile{
        {request_.new_hold(), request_.need, turn, request_.command_words}, request_.scope, own_origin()};
    TRY(file_ticket());
    if (request_.on_queued) request_.on_queued();
    return {};
  }

  // Someone may have deleted it, or the folder may have been full.
  Result<void> file_ticket() const {
    const std::string path = ticket_path(request_.terms.mark);
    if (ticket_ && !exists(path)) TRY(write_record(path, encode_ticket_file(*ticket_)));
    return {};
  }

  // The waiters join a new service in the order of their places, once all of them have noticed it.
  void notice_service(int64_t deference_ms) {
    const int64_t start = prefers_service_ ? service_start_ms() : 0;
    if (start == 0 || std::exchange(service_start_, start) == start) return;
    move_at_ = monotonic_ms() + std::min<int64_t>(start - epoch_ms(), 0) + kGlanceMs * 3 / 2 + deference_ms;
  }

  bool is_time_to_move() {
    return monotonic_ms() >= move_at_ && std::exchange(move_at_, INT64_MAX) != INT64_MAX;
  }

  // Sleeps on the blockers themselves. What no process's end announces is looked for again, soon at first.
  Result<void> sleep(const Outlook& outlook, int64_t at_most_ms) {
    ExitWatch watch;
    bool must_poll = outlook.may_change_unannounced;
    for (const pid_t pid : outlook.blockers) must_poll = !watch.add(pid) || must_poll;
    const auto ahead = static_cast<int64_t>(outlook.ahead);
    const int64_t deference = std::min(ahead * kMsPerPlace, kLongestDeferenceMs);
    const int64_t longest = std::clamp(ahead * kSleepPerPlaceMs, kShortestSleepMs, kLongestSleepMs);
    pause_ms_ = must_poll ? std::min(std::max(2 * pause_ms_, deference + 1), longest) : 0;
    const int64_t start = monotonic_ms();
    const int64_t end = start + std::min(at_most_ms, must_poll ? pause_ms_ : kLongestSleepMs);
    for (int64_t now = start; now < std::min(end, move_at_); now = monotonic_ms()) {
      notice_service(4 * ahead * kMsPerPlace);
      if (watch.wait(std::clamp<int64_t>(std::min(end, move_at_) - now, 0, kGlanceMs))) {
        pause_ms_ = 0;
        ExitWatch().wait(std::clamp<int64_t>(at_most_ms - (monotonic_ms() - start), 0, deference));
        break;
      }
      TRY(file_ticket());
    }
    return {};
  }

  std::vector<std::string> holders(const Outlook& outlook) const {
    return describe_holders(node_, outlook.board, outlook.holds, outlook.intruders);
  }

  void tell(const Outlook& outlook) {
    if (!std::exchange(has_told_, true)) tell_of_wait(node_, request_, outlook.ahead + 1);
  }

  const Node& node_;
  const LeaseRequest& request_;
  BoardReader reader_;
  const bool prefers_service_;
  Lookout lookout_{node_, request_, reader_};

  std::optional<Locks> ticket_locks_;
  std::optional<TicketFile> ticket_;
  bool has_told_ = false;
  int64_t service_start_ = 0, move_at_ = INT64_MAX;
  int64_t pause_ms_ = 0;
  size_t races_lost_ = 0;
  size_t last_looks_ = 0;
};

// Root may name a GPU that a scheduler has given to a job, which the service would wait for.
bool is_for_service(const LeaseRequest& request) {
  return request.scope.empty() &&
         !(geteuid() == 0 && request.need.by_name && running_scheduler(Environment::current()));
}

}  // namespace

Result<Lease> wait_for_lease(const Node& node, const LeaseRequest& request) {
  const bool prefers_service = is_for_service(request);
  std::optional<Lease> lease = prefers_service ? TRY(lease_from_service(node, request)) : std::nullopt;
  if (lease) return std::move(*lease);
  if (request.need.memory > 0) return needs_service("--memory");

  Waiter waiter(node, request, TRY(BoardReader::open(request.scope, true)), prefers_service);
  LeaseRequest moving = request;
  moving.on_queued = [&] {
    waiter.leave();
    if (request.on_queued) request.on_queued();
  };
  while (true) {
    if (std::optional<Lease> own = TRY(waiter.wait())) return std::move(*own);
    if (std::optional<Lease> given = TRY(lease_from_service(node, moving))) return std::move(*given);
  }
}

Result<Addresses> foresee_lease(const Node& node, const LeaseRequest& request) {
  if (is_for_service(request)) {
    if (std::optional<Addresses> gpus = TRY(foresee_from_service(node, request))) return std::move(*gpus);
  }
  if (request.need.memory > 0) return needs_service("--memory");
  BoardReader reader = TRY(BoardReader::open(request.scope));
  for (Lookout lookout(node, request, reader);;) {
    Share share = TRY(lookout.look(std::nullopt)).share;
    if (!share.is_enough) return Addresses();
    if (!TRY(lookout.some_are_unusable(share.gpus, false))) return std::move(share.gpus);
  }
}

}  // namespace gpufence
