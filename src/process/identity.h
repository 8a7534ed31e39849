// Whether a process lives, without taking a later one with the same number for it.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/fd.h"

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

// Whether all of its threads have exited, reaped or not. One that /proc hides has ended only once reaped.
bool has_ended(pid_t pid);

// A pidfd for a live process. errno is ESRCH where it has ended, and ENOSYS before Linux 5.3.
Fd open_process(pid_t pid);

}  // namespace gpufence
