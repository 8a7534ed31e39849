#include "launch/runs/live_runs.h"

#include "holds/calendar.h"
#include "holds/ledger.h"
#include "launch/leases/locks.h"
#include "launch/leases/records.h"
#include "launch/leases/tickets.h"
#include "launch/runs/journal.h"
#include "process/marked.h"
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

Result<void> add_cooperative(Sightings& seen, RecordKind kind) {
  const Locks locks = TRY(Locks::open());
  const std::vector<RecordName> names = TRY(list_records());
  const bool is_lease = kind == RecordKind::lease;
  for (const RecordName& name : names) {
    const Result<Record> record = name.kind == kind ? read_record(name) : Error{};
    if (!record) continue;
    const bool is_kept = TRY(locks.is_taken(is_lease ? lease_byte(name.token) : ticket_byte(name.token)));
    if (!is_kept && (!is_lease || TRY(find_marked({name.token})).empty())) continue;
    // A lease's first process may be long gone, and its number in use again.
    seen.add({.kind = kLease,
              .id = lease_id(name.token),
              .uid = record->uid,
              .gpus = record->gpus,
              .leader = is_lease ? ProcessId{} : identify_process(record->pid),
              .mark = name.token},
             is_lease ? Stage::holding : Stage::queued, false);
  }
  return {};
}

}  // namespace

Result<std::vector<LiveRun>> find_live_runs() {
  Sightings seen;
  const Ledger ledger;
  TRY(add_detached(seen));
  TRY(add_cooperative(seen, RecordKind::ticket));
  std::vector<Ticket> tickets = TRY(read_tickets(ledger));
  for (Ticket& ticket : tickets) {
    if (is_alive(ticket.lease.leader)) seen.add(std::move(ticket.lease), Stage::queued, true);
  }
  TRY(add_cooperative(seen, RecordKind::lease));
  for (Hold& booked : read_calendar(kReservation).value_or({}).holds)
    seen.add(std::move(booked), Stage::queued, true);
  std::vector<Hold> holds = TRY(ledger.list()).holds;
  for (Hold& hold : holds) {
    if (hold.kind == kLease || hold.kind == kReservation) seen.add(std::move(hold), Stage::holding, true);
  }
  return seen.take();
}

}  // namespace gpufence
