// Getting a cgroup fence without root, from the service.
#pragma once

#include "fence/service_protocol.h"

namespace gpufence {

// Fences the calling process, which must have one thread. The caller still verifies the fence.
// Asks again if the service is restarted meanwhile. The code is ECONNREFUSED where no service runs, and
// EBUSY where another device program allows no second one.
Result<CgroupFence> ask_service(const ServiceRequest& request);

// Whether the service greets a caller. Asks for nothing.
Result<void> greet_service();

// Calls and hangs up, which starts the service if systemd has its socket. Never waits.
void nudge_service();

}  // namespace gpufence
