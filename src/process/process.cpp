#include "process/process.h"

#include <sys/utsname.h>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {

Result<CgroupPaths> own_cgroups() {
  Result<std::string> content = read_file("/proc/self/cgroup");
  if (!content && content.error().code == ENOENT && exists("/proc/self")) return CgroupPaths{};
  return parse_cgroup_paths(TRY(std::move(content)));
}

Result<Process> this_process() {
  CgroupPaths cgroups = TRY(own_cgroups());
  return Process{getpid(), getuid(), Environment::current(), std::move(cgroups)};
}

Result<Process> read_process(pid_t pid) {
  if (pid == getpid()) return this_process();
  const Result<Fd> directory = open_directory(text("/proc/{}", pid));
  if (!directory) return fail("there is no process {}, or /proc hides it", pid).with_code(ESRCH);
  const auto read = [&](const char* name) -> Result<std::string> {
    Result<std::string> content = read_file(name, kDefaultFileLimit, directory->get());
    if (!content) return content.take_error().context(text("process {}", pid));
    return content;
  };
  const std::string status = TRY(read("status"));
  const auto uids = words(field(status, "Uid", ':').value_or(""));
  const auto uid = uids.empty() ? std::nullopt : parse_number<uid_t>(uids[0]);
  if (!uid) return fail("/proc/{}/status names no owner", pid);

  const std::string variables = TRY(read("environ"));
  std::vector<std::string> entries;
  for (const std::string_view entry : split(variables, '\0')) {
    if (!entry.empty()) entries.emplace_back(entry);
  }
  CgroupPaths cgroups = parse_cgroup_paths(TRY(read("cgroup")));
  return Process{pid, *uid, Environment(std::move(entries)), std::move(cgroups)};
}

Result<std::vector<pid_t>> list_processes() {
  std::vector<pid_t> pids;
  const auto entries = TRY(list_directory("/proc"));
  for (const DirectoryEntry& entry : entries) {
    if (const auto pid = parse_number<pid_t>(entry.name)) pids.push_back(*pid);
  }
  return pids;
}

std::optional<char> process_state(pid_t pid) {
  const std::string stat = read_file(text("/proc/{}/stat", pid)).value_or("");
  const size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos || name_end + 2 >= stat.size()) return std::nullopt;
  return stat[name_end + 2];
}

std::string process_name(pid_t pid) {
  return std::string(trim(read_file(text("/proc/{}/comm", pid)).value_or("")));
}

bool any_process_is_named(const std::vector<std::string_view>& names) {
  for (const pid_t pid : list_processes().value_or({})) {
    if (contains(names, process_name(pid)) && process_state(pid).value_or('Z') != 'Z') return true;
  }
  return false;
}

std::string host_name() {
  utsname names{};
  return uname(&names) == 0 ? names.nodename : "";
}

}  // namespace gpufence
