// The terminal, for `status --watch`.
#pragma once

#include <functional>

#include "base/result.h"
#include "status/layout.h"

namespace gpufence::status {

// Standard output as it is now; a plain one of 80 columns where that is no terminal.
Screen screen_here();

// Takes over the terminal, and leaves it as it was after `q` or a signal. Calls `refresh` every
// `interval_ms`, and `draw` after that and after each resize.
Result<void> watch(int interval_ms, const std::function<Result<void>()>& refresh,
                   const std::function<std::string(const Screen&)>& draw);

}  // namespace gpufence::status
