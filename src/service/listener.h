// The service's socket.
#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

// The one that systemd passed, or else a new one that every user can connect to. It does not block.
// Fails where another service is listening.
Result<Fd> open_listener();

// Logins wait for this at boot. Does nothing without systemd.
void tell_systemd_of_readiness();

}  // namespace gpufence
