#include "launch/leases/records.h"

#include <sys/stat.h>

#include <climits>
#include <ctime>

#include "base/files.h"
#include "base/json.h"
#include "base/quote.h"
#include "base/text.h"
#include "launch/leases/mark.h"
#include "process/exit_watch.h"
#include "process/process.h"

namespace gpufence {
namespace {

constexpr int kSchema = 1;
constexpr size_t kSizeLimit = size_t{64} << 10;
constexpr int64_t kLargestNumber = int64_t{1} << 53;

std::string file_name(const RecordName& name) {
  return text("gpufence-{:016x}.{}", name.token, name.kind == RecordKind::lease ? "lease" : "ticket");
}

Addresses addresses_in(const Json& list) {
  return strings_in(list).value_or(Addresses());
}

int64_t bounded_number(const Json& value, int64_t largest = kLargestNumber) {
  return std::clamp<int64_t>(integer_in(value).value_or(0), 0, largest);
}

}  // namespace

std::string RecordName::path() const {
  return text("{}/{}", kRecordFolder, file_name(*this));
}

std::string encode_record(const Record& record) {
  Json json{{"schema", kSchema}, {"pid", record.pid}, {"scope", record.scope}, {"since_ms", record.since_ms}};
  if (record.name.kind == RecordKind::lease) {
    json["gpus"] = record.gpus;
    json["keeper"] = record.keeper;
  } else {
    json["count"] = record.need.count;
    json["pools"] = record.need.pools;
    json["by_name"] = record.need.by_name;
    json["command_words"] = record.command_words;
    json["round"] = record.turn.round;
    json["repeat"] = record.turn.is_repeat;
    json["arrival"] = record.turn.arrival;
  }
  return one_line(json) + "\n";
}

Result<Record> decode_record(const RecordName& name, std::string_view content) {
  const auto [first_line, rest] = cut(content, '\n').value_or(std::pair(content, ""));
  const Json json = TRY(parse_json(first_line));
  if (integer_in(member(json, "schema")) != kSchema) return fail("its schema is not {}", kSchema);
  Record record{.name = name,
                .pid = static_cast<pid_t>(bounded_number(member(json, "pid"), INT_MAX)),
                .scope = string_in(member(json, "scope")).value_or(""),
                .since_ms = bounded_number(member(json, "since_ms")),
                .gpus = addresses_in(member(json, "gpus")),
                .keeper = static_cast<pid_t>(bounded_number(member(json, "keeper"), INT_MAX)),
                .fence = std::string(trim(rest.substr(0, rest.find('\n')))),
                .command_words = static_cast<size_t>(bounded_number(member(json, "command_words"))),
                .need = {static_cast<size_t>(bounded_number(member(json, "count"))),
                         {},
                         boolean_in(member(json, "by_name")) == true},
                .turn = {bounded_number(member(json, "round")), boolean_in(member(json, "repeat")) == true,
                         bounded_number(member(json, "arrival"))}};
  for (const Json& pool : member(json, "pools")) record.need.pools.push_back(addresses_in(pool));
  if (name.kind == RecordKind::lease ? record.gpus.empty() : record.need.count == 0)
    return fail("it names no GPU");
  return record;
}

std::string shown_command(const Record& record) {
  pid_t pid = record.pid;
  if (record.name.kind == RecordKind::lease && has_ended(pid)) {
    const std::map<uint64_t, pid_t> marked = find_marked({record.name.token}).value_or({});
    if (marked.empty()) return "";
    pid = marked.begin()->second;
  }
  std::vector<std::string> command = command_of(pid);
  if (command.front().empty()) return "";
  if (record.command_words > 0 && record.command_words < command.size())
    command.erase(command.begin(), command.end() - static_cast<long>(record.command_words));
  return shell_line(command);
}

Result<std::vector<RecordName>> list_records() {
  std::vector<RecordName> names;
  const std::vector<DirectoryEntry> entries = TRY(list_directory(kRecordFolder));
  for (const DirectoryEntry& entry : entries) {
    const auto parts = cut(after_prefix(entry.name, "gpufence-").value_or(""), '.');
    const auto token = parts ? parse_number<uint64_t>(parts->first, 16) : std::nullopt;
    if (!token) continue;
    const RecordName name{parts->second == "lease" ? RecordKind::lease : RecordKind::ticket, *token};
    if (file_name(name) == entry.name) names.push_back(name);
  }
  return names;
}

Result<Record> read_record(const RecordName& name) {
  const Fd file = TRY(open_file(name.path(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot examine {}", name.path());
  if (!S_ISREG(status.st_mode)) return fail("{} is not a plain file", name.path());
  Record record = TRY(decode_record(name, TRY(read_all(file.get(), kSizeLimit))));
  record.uid = status.st_uid;
  return record;
}

Result<Fd> write_record(const Record& record) {
  const std::string path = record.name.path();
  Result<Fd> file = open_file(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND);
  if (file) {
    Result<void> written = fchmod(file->get(), 0644) == 0 ? write_all(file->get(), encode_record(record))
                                                          : fail_errno("cannot set its mode");
    if (written) return file;
    remove_record(record.name);
    file = written.take_error().context(text("cannot write {}", path));
  }
  const bool is_full = file.error().code == ENOSPC || file.error().code == EDQUOT;
  return file.take_error().hint(
      text("leases are recorded in {}, which {}", kRecordFolder,
           is_full ? "is full: free some room there" : "every user must be able to write"));
}

void remove_record(const RecordName& name) {
  unlink(name.path().c_str());
}

int64_t epoch_ms() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace gpufence
