#include "launch/leases/records.h"

#include <sys/stat.h>

#include <climits>
#include <ctime>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "launch/leases/locks.h"

namespace gpufence {
namespace {

constexpr int kSchema = 1;
constexpr size_t kSizeLimit = size_t{64} << 10;
constexpr int64_t kLargestNumber = int64_t{1} << 53;

int64_t bounded_at(const Json& object, std::string_view key, int64_t largest = kLargestNumber) {
  return std::clamp<int64_t>(number_at(object, key), 0, largest);
}

Json encode_either(const Hold& hold, const std::string& scope, const std::string& origin, int64_t since_ms) {
  return {{"schema", kSchema}, {"pid", hold.leader.pid}, {"start_tick", hold.leader.start_tick},
          {"scope", scope},    {"origin", origin},       {"since_ms", since_ms},
          {"name", hold.name}};
}

Result<Json> parse_record(std::string_view line) {
  Json json = TRY(parse_json(line));
  if (number_at(json, "schema") != kSchema) return fail("its schema is not {}", kSchema);
  return json;
}

Hold decode_either(uint64_t mark, uid_t owner, const Json& json) {
  const auto pid = static_cast<pid_t>(bounded_at(json, "pid", INT_MAX));
  return {.kind = kLease,
          .id = lease_id(mark),
          .uid = owner,
          .gpus = list_at(json, "gpus"),
          .since = bounded_at(json, "since_ms") / 1000,
          // Release 0.1 noted no start.
          .leader = json.contains("start_tick") ? ProcessId{pid, number_at(json, "start_tick")}
                                                : identify_process(pid),
          .mark = mark,
          .name = text_at(json, "name").substr(0, kLongestName),
          .until = bounded_at(json, "until")};
}

// Its owner and its content.
Result<std::pair<uid_t, std::string>> read_record(const std::string& path) {
  const Fd file = TRY(open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot examine {}", path);
  if (!S_ISREG(status.st_mode)) return fail("{} is not a plain file", path);
  return std::pair(status.st_uid, TRY(read_all(file.get(), kSizeLimit)));
}

}  // namespace

std::string own_origin() {
  struct stat locks {};
  struct stat pids {};
  if (stat(kLockFile, &locks) != 0 || stat("/proc/self/ns/pid", &pids) != 0) return "unknown";
  return text("{} {} {}", locks.st_dev, locks.st_ino, pids.st_ino);
}

std::string encode_lease_file(const LeaseFile& file) {
  Json json = encode_either(file.hold, file.scope, file.origin, file.since_ms);
  json.update({{"gpus", file.hold.gpus}, {"keeper", file.keeper}, {"until", file.hold.until}});
  return one_line(json) + "\n";
}

std::string encode_fence(std::string_view fence, const Cgroup& cgroup) {
  return text("{}\n{}\n", fence, cgroup.path);
}

std::string encode_ticket_file(const TicketFile& file) {
  const Ticket& ticket = file.ticket;
  Json json = encode_either(ticket.lease, file.scope, file.origin, ticket.lease.since * 1000);
  json.update(encode_need(ticket.need));
  json.update({{"command_words", ticket.command_words},
               {"round", ticket.turn.round},
               {"repeat", ticket.turn.is_repeat},
               {"arrival", ticket.turn.arrival}});
  return one_line(json) + "\n";
}

Result<LeaseFile> decode_lease_file(uint64_t mark, uid_t owner, std::string_view content) {
  std::vector<std::string_view> lines = split(content, '\n');
  lines.resize(3);
  const Json json = TRY(parse_record(lines[0]));
  LeaseFile file{decode_either(mark, owner, json), text_at(json, "scope"), text_at(json, "origin"),
                 bounded_at(json, "since_ms"), static_cast<pid_t>(bounded_at(json, "keeper", INT_MAX))};
  if (file.hold.gpus.empty()) return fail("it names no GPU");
  file.hold.fence = trim(lines[1]);
  if (owner == 0)
    file.hold.cgroup = {file.hold.fence == "cgroup1" ? CgroupVersion::v1 : CgroupVersion::v2,
                        std::string(lines[2])};
  return file;
}

Result<TicketFile> decode_ticket_file(uint64_t mark, uid_t owner, std::string_view content) {
  const Json json = TRY(parse_record(content));
  TicketFile file{{decode_either(mark, owner, json),
                   decode_need(json),
                   {bounded_at(json, "round"), is_true_at(json, "repeat"), bounded_at(json, "arrival")},
                   static_cast<size_t>(bounded_at(json, "command_words"))},
                  text_at(json, "scope"),
                  text_at(json, "origin")};
  if (file.ticket.need.count == 0) return fail("it names no GPU");
  return file;
}

std::string lease_path(uint64_t mark) {
  return text("{}/gpufence-{:016x}.lease", kRecordFolder, mark);
}

std::string ticket_path(uint64_t mark) {
  return text("{}/gpufence-{:016x}.ticket", kRecordFolder, mark);
}

Result<FiledMarks> list_records() {
  FiledMarks marks;
  const std::vector<DirectoryEntry> entries = TRY(list_directory(kRecordFolder));
  for (const DirectoryEntry& entry : entries) {
    const auto parts = cut(after_prefix(entry.name, "gpufence-").value_or(""), '.');
    const auto mark = parts ? parse_number<uint64_t>(parts->first, 16) : std::nullopt;
    if (mark && base_name(lease_path(*mark)) == entry.name) marks.leases.push_back(*mark);
    if (mark && base_name(ticket_path(*mark)) == entry.name) marks.tickets.push_back(*mark);
  }
  return marks;
}

Result<LeaseFile> read_lease_file(uint64_t mark) {
  const auto [owner, content] = TRY(read_record(lease_path(mark)));
  return decode_lease_file(mark, owner, content);
}

Result<TicketFile> read_ticket_file(uint64_t mark) {
  const auto [owner, content] = TRY(read_record(ticket_path(mark)));
  return decode_ticket_file(mark, owner, content);
}

Result<Fd> write_record(const std::string& path, std::string_view content) {
  Result<Fd> file = open_file(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND);
  if (file) {
    Result<void> written =
        fchmod(file->get(), 0644) == 0 ? write_all(file->get(), content) : fail_errno("cannot set its mode");
    if (written) return file;
    unlink(path.c_str());
    file = written.take_error().context(text("cannot write {}", path));
  }
  if (file.error().code == ENOSPC || file.error().code == EDQUOT) return Fd();
  return file.take_error().hint(
      text("leases are recorded in {}, which every user must be able to write", kRecordFolder));
}

int64_t epoch_ms() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace gpufence
