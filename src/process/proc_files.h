// The kernel's tables about a process: /proc/PID/status, stat and limits. Anyone may read them.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpufence {

struct ProcStatus {
  std::string name;
  uid_t uid = 0;  // the real one, which a setuid program leaves alone
  gid_t gid = 0;
  std::vector<gid_t> groups;
  pid_t parent = 0;
  bool has_exited = false;  // all of its threads, though it has not been reaped
};

struct ProcStat {
  std::string name;
  char state = 0;
  pid_t parent = 0;
  int64_t start_tick = 0;
};

// None where the text names no user and group.
std::optional<ProcStatus> parse_proc_status(std::string_view content);
std::optional<ProcStat> parse_proc_stat(std::string_view content);
// The limit on file locks. None for a process that is exiting, whose table is empty.
std::optional<rlimit> parse_lock_limit(std::string_view limits);

// None for a process that is gone or hidden.
std::optional<ProcStatus> proc_status(pid_t pid);
std::optional<ProcStat> proc_stat(pid_t pid);
bool is_owned_by(pid_t pid, uid_t uid);

// Every process that /proc shows.
Result<std::vector<pid_t>> list_processes();

}  // namespace gpufence
