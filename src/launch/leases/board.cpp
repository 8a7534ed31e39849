#include "launch/leases/board.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "launch/leases/mark.h"
#include "process/exit_watch.h"
#include "process/process.h"

namespace gpufence {
namespace {

// A file that is gone, damaged or not ours to read is passed over. Any other failure could hide a lease.
template <typename File>
Result<std::optional<File>> if_sound(Result<File> file) {
  if (file) return std::optional(file.take());
  if (!contains(std::initializer_list<int>{0, ENOENT, EACCES, ELOOP, ENXIO, EFBIG, EAGAIN},
                file.error().code))
    return file.take_error();
  return std::optional<File>();
}

// Under hidepid another user's marks cannot be read, and the command's process id is all there is to go by.
bool lives_out_of_sight(pid_t pid) {
  return !read_file(text("/proc/{}/limits", pid)) && !has_ended(pid);
}

}  // namespace

Result<BoardReader> BoardReader::open(std::optional<std::string> scope, bool tidies) {
  return BoardReader(TRY(Locks::open()), std::move(scope), tidies);
}

// What looks dead from here may be alive where it was written.
void BoardReader::tidy(const std::string& path, const std::string& origin) const {
  if (tidies_ && (origin.empty() || origin == own_origin())) unlink(path.c_str());
}

Result<BoardReader::Leases> BoardReader::read_leases(const std::vector<uint64_t>& marks,
                                                     bool with_kept) const {
  Leases leases;
  std::vector<LeaseFile> unlocked;
  std::vector<Hold> doubtful;
  for (const uint64_t mark : marks) {
    const bool is_kept = TRY(locks_.is_taken(lease_byte(mark)));
    if (is_kept && !with_kept) continue;
    std::optional<LeaseFile> file = TRY(if_sound(read_lease_file(mark)));
    if (!file) {
      if (!is_kept) tidy(lease_path(mark), "");
    } else if (is_kept) {
      if (is_in_scope(file->scope)) leases.kept.push_back(std::move(*file));
    } else if (is_in_scope(file->scope) || (tidies_ && file->hold.uid == geteuid())) {
      doubtful.push_back(file->hold);
      unlocked.push_back(std::move(*file));
    }
  }
  const std::map<uint64_t, pid_t> live = TRY(find_processes(doubtful));
  for (LeaseFile& file : unlocked) {
    const auto process = live.find(file.hold.mark);
    if (process == live.end() && !lives_out_of_sight(file.hold.leader.pid)) {
      tidy(lease_path(file.hold.mark), file.origin);
    } else if (is_in_scope(file.scope)) {
      file.keeper = process == live.end() ? file.hold.leader.pid : process->second;
      leases.unkept.push_back(std::move(file));
    }
  }
  return leases;
}

Result<void> BoardReader::read_tickets(const std::vector<uint64_t>& marks) {
  std::map<uint64_t, TicketFile> live;
  for (const uint64_t mark : marks) {
    if (!TRY(locks_.is_taken(ticket_byte(mark)))) {
      if (tidies_) tidy(ticket_path(mark), read_ticket_file(mark).value_or({}).origin);
    } else if (auto known = tickets_.extract(mark)) {
      live.insert(std::move(known));
    } else if (std::optional<TicketFile> file = TRY(if_sound(read_ticket_file(mark)))) {
      live.emplace(mark, std::move(*file));
    }
  }
  tickets_ = std::move(live);
  return {};
}

Result<Board> BoardReader::read(const Addresses& gpus) {
  const FiledMarks marks = TRY(list_records());
  auto [leases, unkept] = TRY(read_leases(marks.leases, true));
  TRY(read_tickets(marks.tickets));

  Board board;
  for (const std::string& address : gpus) {
    if (TRY(locks_.is_taken(gpu_byte(scope_.value_or(""), address)))) board.held.insert(address);
  }
  for (LeaseFile& file : unkept) {
    board.held.insert(file.hold.gpus.begin(), file.hold.gpus.end());
    leases.push_back(std::move(file));
  }
  std::sort(leases.begin(), leases.end(),
            [](const LeaseFile& a, const LeaseFile& b) { return a.since_ms < b.since_ms; });
  for (LeaseFile& file : leases) {
    board.keepers[file.hold.mark] = file.keeper;
    board.leases.push_back(std::move(file.hold));
  }
  for (const auto& [mark, file] : tickets_) {
    if (is_in_scope(file.scope)) board.queue.push_back(&file.ticket);
  }
  std::stable_sort(board.queue.begin(), board.queue.end(),
                   [](const Ticket* a, const Ticket* b) { return a->turn < b->turn; });
  return board;
}

Result<std::vector<Hold>> BoardReader::read_unkept_leases() {
  Leases files = TRY(read_leases(TRY(list_records()).leases, false));
  std::vector<Hold> leases;
  leases.reserve(files.unkept.size());
  for (LeaseFile& file : files.unkept) leases.push_back(std::move(file.hold));
  return leases;
}

bool is_suspended(const Ticket& ticket) {
  return process_state(ticket.lease.leader.pid) == 'T';
}

Result<std::set<uint64_t>> ending_leases(const Board& board) {
  std::vector<Hold> leaderless = board.leases;
  // What cannot see the keeper cannot see the job's processes either.
  std::erase_if(leaderless, [&](const Hold& lease) {
    return is_alive(lease.leader) || lives_out_of_sight(board.keepers.at(lease.mark));
  });
  const std::map<uint64_t, pid_t> live = TRY(find_processes(leaderless));
  std::set<uint64_t> ending;
  for (const Hold& lease : leaderless) {
    if (!live.contains(lease.mark)) ending.insert(lease.mark);
  }
  return ending;
}

Result<std::map<uint64_t, pid_t>> find_processes(const std::vector<Hold>& leases) {
  std::vector<uint64_t> marks;
  marks.reserve(leases.size());
  for (const Hold& lease : leases) marks.push_back(lease.mark);
  std::map<uint64_t, pid_t> found = TRY(find_marked(marks));
  for (const Hold& lease : leases) {
    if (found.contains(lease.mark) || lease.cgroup.path.empty()) continue;
    Result<std::vector<pid_t>> members = members_of(lease.cgroup);
    if (!members && members.error().code != ENODEV) return members.take_error();
    // Launches of the same GPUs use the same cgroup in turn, so one with a mark is a later lease's.
    for (const pid_t pid : std::move(members).value_or({})) {
      if (!mark_of(pid) && !has_ended(pid)) found.emplace(lease.mark, pid);
    }
  }
  return found;
}

}  // namespace gpufence
