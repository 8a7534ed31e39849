#include "launch/runs/live_runs.h"

#include "holds/calendar.h"
#include "holds/ledger.h"
#include "launch/leases/board.h"
#include "launch/leases/tickets.h"
#include "launch/runs/journal.h"
#include "process/process.h"

namespace gpufence {
namespace {

using Stage = LiveRun::Stage;

// A run that moves on meanwhile is seen twice and never missed, so the later sighting replaces the earlier.
class Sightings {
 public:
  void add(Hold hold, Stage stage, bool is_services) {
    LiveRun& run = runs_[{hold.uid, hold.id}];
    if (hold.name.empty()) hold.name = run.hold.name;
    run = {std::move(hold), stage, is_services};
  }

  std::vector<LiveRun> take() {
    std::vector<LiveRun> runs;
    runs.reserve(runs_.size());
    for (auto& [key, run] : runs_) runs.push_back(std::move(run));
    return runs;
  }

 private:
  std::map<std::pair<uid_t, std::string>, LiveRun> runs_;
};

Result<void> add_detached(Sightings& seen) {
  const Result<Journal> journal = Journal::of_caller();
  const std::vector<pid_t> pids = TRY(list_processes());
  for (const pid_t pid : pids) {
    const auto id = getsid(pid) == pid ? id_in_supervisor_name(process_name(pid)) : std::nullopt;
    const std::optional<ProcStatus> status = id ? proc_status(pid) : std::nullopt;
    if (!status || status->has_exited) continue;
    Hold hold{.kind = kLease, .id = *id, .uid = status->uid, .leader = identify_process(pid)};
    if (journal && hold.uid == geteuid()) hold.name = journal->read(*id).value_or({}).name;
    seen.add(std::move(hold), Stage::outside_queue, false);
  }
  return {};
}

}  // namespace

Result<std::vector<LiveRun>> find_live_runs() {
  Sightings seen;
  const Ledger ledger;
  TRY(add_detached(seen));
  BoardReader reader = TRY(BoardReader::open(std::nullopt));
  const Board earlier = TRY(reader.read({}));
  for (const Ticket* ticket : earlier.queue) seen.add(ticket->lease, Stage::queued, false);
  std::vector<Ticket> tickets = TRY(read_tickets(ledger));
  for (Ticket& ticket : tickets) {
    if (is_alive(ticket.lease.leader)) seen.add(std::move(ticket.lease), Stage::queued, true);
  }
  for (Hold& booked : read_calendar(kReservation).value_or({}).holds)
    seen.add(std::move(booked), Stage::queued, true);
  Board later = TRY(reader.read({}));
  for (Hold& lease : later.leases) seen.add(std::move(lease), Stage::holding, false);
  std::vector<Hold> holds = TRY(ledger.list()).holds;
  for (Hold& hold : holds) {
    if (hold.kind == kLease || hold.kind == kReservation) seen.add(std::move(hold), Stage::holding, true);
  }
  return seen.take();
}

}  // namespace gpufence
