#include "process/proc_files.h"

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

std::vector<uint32_t> numbers_in(std::string_view status, std::string_view key) {
  std::vector<uint32_t> numbers;
  for (const std::string_view word : words(field(status, key, ':').value_or(""))) {
    const auto number = parse_number<uint32_t>(word);
    if (!number) break;
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

std::optional<ProcStatus> parse_proc_status(std::string_view content) {
  const std::vector<uint32_t> uids = numbers_in(content, "Uid");
  const std::vector<uint32_t> gids = numbers_in(content, "Gid");
  if (uids.empty() || gids.empty()) return std::nullopt;
  const auto value = [&](std::string_view key) { return field(content, key, ':').value_or(""); };
  return ProcStatus{.name = std::string(value("Name")),
                    .uid = uids[0],
                    .gid = gids[0],
                    .groups = numbers_in(content, "Groups"),
                    .parent = parse_number<pid_t>(value("PPid")).value_or(0),
                    .has_exited = value("State").starts_with('Z') && value("Threads") == "1"};
}

// The name is its owner's to choose, and may hold spaces and brackets.
std::optional<ProcStat> parse_proc_stat(std::string_view content) {
  const size_t opening = content.find('(');
  const size_t closing = content.rfind(')');
  if (closing == std::string_view::npos || opening > closing) return std::nullopt;
  const auto fields = words(content.substr(closing + 1));
  if (fields.size() < 20) return std::nullopt;
  return ProcStat{std::string(content.substr(opening + 1, closing - opening - 1)), fields[0][0],
                  parse_number<pid_t>(fields[1]).value_or(0), parse_number<int64_t>(fields[19]).value_or(0)};
}

std::optional<rlimit> parse_lock_limit(std::string_view limits) {
  for (const std::string_view line : lines(limits)) {
    const auto values = words(after_prefix(line, "Max file locks").value_or(""));
    if (values.size() < 2) continue;
    return rlimit{parse_number<rlim_t>(values[0]).value_or(RLIM_INFINITY),
                  parse_number<rlim_t>(values[1]).value_or(RLIM_INFINITY)};
  }
  return std::nullopt;
}

std::optional<ProcStatus> proc_status(pid_t pid) {
  return parse_proc_status(read_file(text("/proc/{}/status", pid)).value_or(""));
}

std::optional<ProcStat> proc_stat(pid_t pid) {
  return parse_proc_stat(read_file(text("/proc/{}/stat", pid)).value_or(""));
}

bool is_owned_by(pid_t pid, uid_t uid) {
  const std::optional<ProcStatus> status = proc_status(pid);
  return status && status->uid == uid;
}

Result<std::vector<pid_t>> list_processes() {
  std::vector<pid_t> pids;
  const auto entries = TRY(list_directory("/proc"));
  for (const DirectoryEntry& entry : entries) {
    if (const auto pid = parse_number<pid_t>(entry.name)) pids.push_back(*pid);
  }
  return pids;
}

}  // namespace gpufence
