// tmux and screen run their windows from a server, which is inside a fence only if it was started there, and
// then keeps every later window inside that same fence.
#pragma once

#include "base/result.h"
#include "process/environment.h"

namespace gpufence {

// Fails where `command`, the end of this process's own arguments, would hand its work to a server that other
// work uses or will use. The error has the command line that works.
Result<void> require_no_shared_server(const std::vector<std::string>& command);

// Fails in a later window of a server that runs under the caller's lease: the GPUs that the window can reach
// were leased for other work.
Result<void> require_no_borrowed_window(const Environment& environment);

}  // namespace gpufence
