#include "launch/leases/board.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "launch/leases/mark.h"
#include "process/exit_watch.h"
#include "process/process.h"

namespace gpufence {
namespace {

// A file that is gone, damaged or not ours to read is passed over. Any other failure could hide a lease.
Result<std::optional<Record>> read_if_sound(const RecordName& name) {
  Result<Record> record = read_record(name);
  if (record) return std::optional(record.take());
  if (!contains(std::initializer_list<int>{0, ENOENT, EACCES, ELOOP, ENXIO, EFBIG, EAGAIN},
                record.error().code))
    return record.take_error();
  return std::optional<Record>();
}

// Under hidepid another user's marks cannot be read, and the command's process id is all there is to go by.
bool lives_out_of_sight(pid_t pid) {
  return !read_file(text("/proc/{}/limits", pid)) && !has_ended(pid);
}

}  // namespace

Result<BoardReader> BoardReader::open(std::string scope) {
  return BoardReader(TRY(Locks::open()), std::move(scope));
}

Result<BoardReader::Leases> BoardReader::read_leases(const std::vector<RecordName>& names, bool with_kept) {
  Leases leases;
  std::vector<Record> unlocked;
  std::vector<uint64_t> tokens;
  for (const RecordName& name : names) {
    if (name.kind != RecordKind::lease) continue;
    const bool is_kept = TRY(locks_.is_taken(lease_byte(name.token)));
    if (is_kept && !with_kept) continue;
    std::optional<Record> record = TRY(read_if_sound(name));
    if (!record) {
      if (!is_kept) remove_record(name);
    } else if (is_kept) {
      if (record->scope == scope_) leases.kept.push_back(std::move(*record));
    } else if (record->scope == scope_ || record->uid == geteuid()) {
      tokens.push_back(name.token);
      unlocked.push_back(std::move(*record));
    }
  }
  const std::map<uint64_t, pid_t> marked = TRY(find_marked(tokens));
  for (Record& lease : unlocked) {
    const auto process = marked.find(lease.name.token);
    if (process == marked.end() && !lives_out_of_sight(lease.pid)) {
      remove_record(lease.name);
    } else if (lease.scope == scope_) {
      lease.keeper = process == marked.end() ? lease.pid : process->second;
      leases.unkept.push_back(std::move(lease));
    }
  }
  return leases;
}

Result<void> BoardReader::read_tickets(const std::vector<RecordName>& names) {
  std::map<uint64_t, Record> live;
  for (const RecordName& name : names) {
    if (name.kind != RecordKind::ticket) continue;
    if (!TRY(locks_.is_taken(ticket_byte(name.token)))) {
      remove_record(name);
    } else if (auto known = tickets_.extract(name.token)) {
      live.insert(std::move(known));
    } else if (std::optional<Record> ticket = TRY(read_if_sound(name))) {
      live.emplace(name.token, std::move(*ticket));
    }
  }
  tickets_ = std::move(live);
  return {};
}

Result<Board> BoardReader::read(const Addresses& gpus) {
  const std::vector<RecordName> names = TRY(list_records());
  Leases leases = TRY(read_leases(names, true));
  TRY(read_tickets(names));

  Board board{std::move(leases.kept)};
  for (const std::string& address : gpus) {
    if (TRY(locks_.is_taken(gpu_byte(scope_, address)))) board.held.insert(address);
  }
  for (Record& lease : leases.unkept) {
    board.held.insert(lease.gpus.begin(), lease.gpus.end());
    board.leases.push_back(std::move(lease));
  }
  std::sort(board.leases.begin(), board.leases.end(),
            [](const Record& a, const Record& b) { return a.since_ms < b.since_ms; });
  for (const auto& [token, ticket] : tickets_) {
    if (ticket.scope == scope_) board.queue.push_back(&ticket);
  }
  std::stable_sort(board.queue.begin(), board.queue.end(),
                   [](const Record* a, const Record* b) { return a->turn < b->turn; });
  return board;
}

Result<std::vector<Record>> BoardReader::read_unkept_leases() {
  return TRY(read_leases(TRY(list_records()), false)).unkept;
}

bool is_suspended(const Record& ticket) {
  return process_state(ticket.pid) == 'T';
}

Result<std::set<uint64_t>> ending_leases(const std::vector<Record>& leases) {
  std::vector<uint64_t> tokens;
  for (const Record& lease : leases) {
    // What cannot see the keeper cannot see the job's processes either.
    if (has_ended(lease.pid) && !lives_out_of_sight(lease.keeper)) tokens.push_back(lease.name.token);
  }
  std::set<uint64_t> ending(tokens.begin(), tokens.end());
  const std::map<uint64_t, pid_t> marked = TRY(find_marked(tokens));
  for (const auto& [token, pid] : marked) ending.erase(token);
  return ending;
}

}  // namespace gpufence
