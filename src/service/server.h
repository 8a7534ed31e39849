// The service's loop: it accepts callers, keeps each user within limits, and waits. All that must last is in
// the kernel or in files, so it can be killed or upgraded at any moment.
#pragma once

#include "service/requests.h"

namespace gpufence {

// Returns after SIGTERM or SIGINT. `on_ready` is called once the guard is in place.
Result<void> run_server(const Service& service, const Fd& listener, size_t most_connections,
                        const std::function<void()>& on_ready);

}  // namespace gpufence
