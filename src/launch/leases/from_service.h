// Waiting in the service's queue for a lease of the machine's GPUs.
#pragma once

#include "launch/leases/lease.h"

namespace gpufence {

// As wait_for_lease. None where no service runs, or where it has stayed away for some seconds.
Result<std::optional<Lease>> lease_from_service(const Node& node, const LeaseRequest& request);

// As foresee_lease. None where no service runs.
Result<std::optional<Addresses>> foresee_from_service(const Node& node, const LeaseRequest& request);

// Says that `what` cannot be had without the service, and how to turn that on.
Error needs_service(std::string_view what);

}  // namespace gpufence
