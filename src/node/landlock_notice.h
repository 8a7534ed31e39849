// How a process learns which devices the landlock fence around it closes.
//
// Only open(2) gives Landlock's verdict, and opening a permitted GPU can wake it. So the fence leaves a
// notice of what it closes, as a seccomp filter that answers one meaningless system call and refuses nothing.
// Like the fence, a filter is inherited by every descendant, cannot be removed, and adds up when fences nest.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/result.h"
#include "node/node.h"

namespace gpufence {

// For a caller that has set no_new_privs. `closed` has the first and the last number of each range.
Result<void> leave_landlock_notice(const std::vector<std::pair<DeviceNumber, DeviceNumber>>& closed);

// Each is one system call, which touches no file.
bool is_in_landlock_fence();
bool landlock_notice_names(DeviceNumber number);

// False where that process is behind no landlock fence but the caller's own. Nothing outside one can ask it
// more.
bool may_have_own_landlock_fence(pid_t pid);

}  // namespace gpufence
