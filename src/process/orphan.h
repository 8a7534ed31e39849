// Processes of ours that work beside a user's command.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>

#include "base/result.h"

namespace gpufence {

// Runs `work` in a forked process that is not the caller's child, nor in its session, and returns at once.
// The process exits when `work` returns.
Result<pid_t> start_orphan(const std::function<void()>& work);

// Replaces the arguments that ps shows for the calling process, if the title fits in their place.
void set_title(std::string_view title);

}  // namespace gpufence
