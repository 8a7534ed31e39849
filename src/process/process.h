// The facts about a process from which its grant is worked out, and finding processes.
#pragma once

#include <sys/types.h>

#include <vector>

#include "process/cgroups.h"
#include "process/environment.h"
#include "process/proc_files.h"

namespace gpufence {

struct Process {
  pid_t pid = 0;
  uid_t uid = 0;
  Environment environment;  // its owner's word, and no more
  CgroupPaths cgroups;
};

Result<Process> this_process();
// Needs the right to read its environment: the same user, or root.
Result<Process> read_process(pid_t pid);
// As far as anyone may: without that right, the environment is empty.
Result<Process> glance_at_process(pid_t pid);

// The state letter of /proc/PID/stat (R, S, T, Z, ...), or none for a process that is gone or hidden.
std::optional<char> process_state(pid_t pid);
// The name that the kernel keeps, of at most 15 bytes; empty for a process that is gone or hidden.
std::string process_name(pid_t pid);
// Seconds since the epoch.
std::optional<int64_t> process_start_time(pid_t pid);
// Its arguments; its name alone where it has none.
std::vector<std::string> command_of(pid_t pid);
// The live processes whose parent has one of these names.
std::vector<pid_t> children_of_named(const std::vector<std::string_view>& names);
// Whether a live process has one of these names.
bool any_process_is_named(const std::vector<std::string_view>& names);

std::string host_name();

}  // namespace gpufence
