// A process, named so that a later one with the same number is not taken for it.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace gpufence {

struct ProcessId {
  pid_t pid = 0;
  int64_t start_tick = 0;
  bool operator==(const ProcessId&) const = default;
};

// The start is 0 for a process that is gone or hidden.
ProcessId identify_process(pid_t pid);
// One that /proc hides counts as alive while its number is in use.
bool is_alive(const ProcessId& process);

}  // namespace gpufence
