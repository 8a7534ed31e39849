#include "process/process.h"

#include <sys/utsname.h>

#include <ctime>

#include "base/files.h"
#include "base/text.h"
#include "process/proc_files.h"

namespace gpufence {
namespace {

std::vector<std::string> strings_in_block(std::string_view block) {
  std::vector<std::string> strings;
  for (const std::string_view piece : split(block, '\0')) {
    if (!piece.empty()) strings.emplace_back(piece);
  }
  return strings;
}

Result<Process> read_from_proc(pid_t pid, bool needs_environment) {
  if (pid == getpid()) return this_process();
  const Result<Fd> directory = open_directory(text("/proc/{}", pid));
  if (!directory) return fail("there is no process {}, or /proc hides it", pid).with_code(ESRCH);
  const auto read = [&](const char* name) -> Result<std::string> {
    Result<std::string> content = read_file(name, kDefaultFileLimit, directory->get());
    if (!content) return content.take_error().context(text("process {}", pid));
    return content;
  };
  const std::optional<ProcStatus> status = parse_proc_status(TRY(read("status")));
  if (!status) return fail("/proc/{}/status names no owner", pid);

  Result<std::string> variables = read("environ");
  if (!variables && needs_environment) return variables.take_error();
  std::vector<std::string> entries = strings_in_block(std::move(variables).value_or(""));
  CgroupPaths cgroups = parse_cgroup_paths(TRY(read("cgroup")));
  return Process{pid, status->uid, Environment(std::move(entries)), std::move(cgroups)};
}

}  // namespace

Result<Process> this_process() {
  CgroupPaths cgroups = TRY(cgroups_of(0));
  return Process{getpid(), getuid(), Environment::current(), std::move(cgroups)};
}

Result<Process> read_process(pid_t pid) {
  return read_from_proc(pid, true);
}

Result<Process> glance_at_process(pid_t pid) {
  return read_from_proc(pid, false);
}

std::optional<char> process_state(pid_t pid) {
  const std::optional<ProcStat> stat = proc_stat(pid);
  return stat ? std::optional(stat->state) : std::nullopt;
}

std::optional<int64_t> process_start_time(pid_t pid) {
  const std::optional<ProcStat> stat = proc_stat(pid);
  timespec since_boot{};
  if (!stat || clock_gettime(CLOCK_BOOTTIME, &since_boot) != 0) return std::nullopt;
  return time(nullptr) - since_boot.tv_sec + stat->start_tick / sysconf(_SC_CLK_TCK);
}

std::vector<std::string> command_of(pid_t pid) {
  std::vector<std::string> command = strings_in_block(read_file(text("/proc/{}/cmdline", pid)).value_or(""));
  if (command.empty()) command.push_back(process_name(pid));
  return command;
}

std::vector<pid_t> children_of_named(const std::vector<std::string_view>& names) {
  std::vector<pid_t> parents;
  std::vector<std::pair<pid_t, pid_t>> others;
  for (const pid_t pid : list_processes().value_or({})) {
    const std::optional<ProcStat> stat = proc_stat(pid);
    if (!stat || stat->state == 'Z') continue;
    if (contains(names, stat->name)) {
      parents.push_back(pid);
    } else {
      others.emplace_back(pid, stat->parent);
    }
  }
  std::vector<pid_t> children;
  for (const auto& [pid, parent] : others) {
    if (contains(parents, parent)) children.push_back(pid);
  }
  return children;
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
