#include "status/survey.h"

#include <ctime>

#include "base/quote.h"
#include "base/text.h"
#include "base/users.h"
#include "holds/calendar.h"
#include "holds/leftovers.h"
#include "launch/leases/board.h"
#include "launch/leases/holders_text.h"
#include "launch/leases/machine_supply.h"
#include "monitor/tally.h"

namespace gpufence::status {
namespace {

// As ps shows it to the caller. In a container the number may be another process's.
std::string command_line(const ProcessId& process) {
  if (identify_process(process.pid) != process || process.start_tick == 0) return "";
  return shell_line(command_of(process.pid));
}

ShownHold show_lease(const Hold& lease) {
  const pid_t pid = live_process_of(lease).value_or({}).value_or(0);
  return {.hold = lease,
          .pid = pid,
          .command = command_line(identify_process(pid)),
          .is_leftover = pid != lease.leader.pid};
}

std::vector<Hold> without_damaged(Result<Ledger::Listing> listing, std::vector<std::string>& notes) {
  if (!listing) listing = Ledger::Listing{.damaged = {listing.error()}};
  for (const Error& error : listing->damaged) notes.push_back(error.message);
  return std::move(listing->holds);
}

Result<void> add_cooperative_leases(const Board& board, std::vector<ShownHold>& holds) {
  const std::set<uint64_t> ending = TRY(ending_leases(board));
  std::set<std::string> nameless = board.held;
  for (const Hold& lease : board.leases) {
    for (const std::string& address : lease.gpus) nameless.erase(address);
    if (!ending.contains(lease.mark)) holds.push_back(show_lease(lease));
  }
  // The service has the same locks for its own leases.
  for (const ShownHold& shown : holds) {
    for (const std::string& address : shown.hold.gpus) nameless.erase(address);
  }
  for (const std::string& address : nameless)
    holds.push_back({.hold = {.kind = kLease, .uid = monitor::kUnknownUser, .gpus = {address}}});
  return {};
}

Result<void> read_queue(const Ledger& ledger, const Board& board, size_t most_commands, Status& status) {
  std::vector<Ticket> tickets = TRY(read_tickets(ledger));
  // While the service is away, its waiters take their places in the cooperative queue.
  std::set<uint64_t> cooperative;
  for (const Ticket* ticket : board.queue) cooperative.insert(ticket->lease.mark);
  std::erase_if(tickets, [&](const Ticket& ticket) {
    return cooperative.contains(ticket.lease.mark) || !is_waiting(ticket.lease);
  });
  for (const Ticket* ticket : board.queue) tickets.push_back(*ticket);
  status.queue.reserve(tickets.size());
  for (Ticket& ticket : tickets) {
    Waiting& waiting = status.queue.emplace_back(Waiting{std::move(ticket)});
    if (status.queue.size() > most_commands) continue;
    waiting.command = shown_command(waiting.ticket);
    waiting.is_suspended = is_suspended(waiting.ticket);
  }
  return {};
}

struct Sight {
  monitor::Figures figures;
  std::vector<HostIndex> partly_seen;
};

// The caller can give NVML longer than the monitor can, so it tries where that had no answer.
Sight see_gpus(const Site& site, const std::vector<Hold>& holds, bool has_monitor) {
  Result<monitor::Figures> published = has_monitor ? monitor::read_figures(site.node, site.ledger) : Error{};
  if (published && published->nvml_failure.empty()) return {published.take()};
  const Activity activity = read_activity(site.node);
  if (published && activity.nvml_failure) return {published.take()};
  Sight sight{{.loads = activity.loads,
               .faults = activity.faults,
               .nvml_failure = activity.nvml_failure.value_or(Error{}).message},
              activity.partly_seen};
  for (const GpuUser& user : activity.users)
    sight.figures.processes.push_back(monitor::identify(site.node, user, holds));
  return sight;
}

// By the rules that the service goes by, as far as the public facts tell.
void note_set_aside(const Site& site, const std::vector<Hold>& holds, const monitor::Figures& figures,
                    Status& status) {
  if (status.queue.empty()) return;
  Observed observed;
  for (const Row& row : status.rows) {
    const std::string address = site.node.address_of(row.gpu);
    if (row.load.memory_total) observed.memory_size[address] = *row.load.memory_total;
    if (!row.trespassers.empty()) observed.in_use.push_back(address);
    if (!site.node[row.gpu.gpu].problem.empty()) observed.faulty.push_back(address);
    for (const ShownHold& shown : row.holds) {
      if (monitor::is_stale(shown.hold, figures, !shown.is_leftover, status.now))
        observed.stale.push_back(shown.hold.id);
    }
  }
  Supply supply = machine_supply(site, holds, observed);
  for (const Hold& hold : holds) {
    if (!hold.is_established()) supply.add(hold, contains(observed.stale, hold.id));
  }
  for (size_t place = 0; place < status.queue.size() && supply.has_free(); ++place) {
    const Ticket& ticket = status.queue[place].ticket;
    if (status.queue[place].is_suspended) continue;
    const Share share = share_of(ticket.need, ticket.lease.uid, supply);
    take(share, ticket.need, ticket.lease.uid, supply);
    for (Row& row : status.rows) {
      if (row.holds.empty() && !row.set_aside_for && contains(share.gpus, site.node.address_of(row.gpu)))
        row.set_aside_for = place;
    }
  }
}

void add_names(Status& status) {
  std::map<uid_t, std::string> names{{monitor::kUnknownUser, ""}};
  const auto name_of = [&](uid_t uid) {
    if (!names.contains(uid)) names[uid] = user_name(uid);
    return names[uid];
  };
  for (Row& row : status.rows) {
    for (ShownHold& shown : row.holds) shown.user = name_of(shown.hold.uid);
    if (row.reservation) row.reservation->user = name_of(row.reservation->hold.uid);
    for (Trespasser& trespasser : row.trespassers) {
      trespasser.user = name_of(trespasser.process.uid.value_or(monitor::kUnknownUser));
      trespasser.command = command_line(trespasser.process.id);
    }
  }
  for (Waiting& waiting : status.queue) waiting.user = name_of(waiting.ticket.lease.uid);
  for (ShownHold& reservation : status.reservations) reservation.user = name_of(reservation.hold.uid);
}

void add_notes(const Sight& sight, Status& status) {
  const monitor::Figures& figures = sight.figures;
  for (const GpuFault& fault : figures.faults)
    status.notes.push_back(
        text("the GPU at {} cannot be used: {}", status.node[fault.gpu].address, fault.cause));
  if (!figures.nvml_failure.empty()) status.notes.push_back(figures.nvml_failure);
  if (!figures.why_no_guard.empty())
    status.notes.push_back("the guard closes nothing: " + figures.why_no_guard);
  status.sees_all_processes =
      sight.partly_seen.empty() && std::all_of(figures.processes.begin(), figures.processes.end(),
                                               [](const monitor::GpuProcess& p) { return p.uid; });
  if (std::any_of(status.rows.begin(), status.rows.end(), [](const Row& row) { return row.is_unseen; }))
    status.notes.emplace_back(
        "this shell cannot open some GPUs, so only the service could tell what they are doing");
  if (!status.sees_all_processes)
    status.notes.emplace_back("cannot see other users' processes, so trespassers may go unnoticed; root can");
}

}  // namespace

Result<Status> take_survey(Site site, Survey& survey) {
  Status status{.now = time(nullptr)};
  Node& node = site.node;
  BoardReader reader = TRY(BoardReader::open(""));
  const Board board = TRY(reader.read(node.addresses_of(node.smallest_parts(node.whole_gpus()))));
  TRY(read_queue(site.ledger, board, survey.most_commands, status));
  for (Hold& hold : without_damaged(read_calendar(kReservation, site.lasting), status.notes)) {
    if (hold.until > status.now) status.reservations.push_back({std::move(hold)});
  }

  std::vector<ShownHold> holds;
  for (const Hold& hold : without_damaged(site.ledger.list(), status.notes)) {
    // Otherwise a lease, or the job's own process, speaks for it.
    if (hold.is_established()) holds.push_back(hold.kind == kLease ? show_lease(hold) : ShownHold{hold});
  }
  survey.jobs.complete(node, TRY(this_process()), holds, status.notes);
  TRY(add_cooperative_leases(board, holds));

  const Sight sight = see_gpus(site, plain_holds(holds), survey.await_monitor());
  use_uuids(node, sight.figures.uuids);
  mark_faults(node, sight.figures.faults);
  status.rows = judge(node, holds, sight.figures, sight.partly_seen);
  status.uses = sight.figures.uses;
  for (Gpu& gpu : node.gpus) gpu.reachable = !gpu.excluded;
  note_set_aside(site, plain_holds(holds), sight.figures, status);
  status.node = std::move(node);
  add_names(status);
  add_notes(sight, status);
  return status;
}

}  // namespace gpufence::status
