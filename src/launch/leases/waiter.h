// Waiting in the queue for a lease.
#pragma once

#include "launch/leases/lease.h"

namespace gpufence {

// Takes the lease at once where that robs nobody in the queue, and otherwise waits its turn. Past the
// request's limit the error says who holds what, and its exit status is kGpusAreBusy.
Result<Lease> wait_for_lease(const Node& node, const LeaseRequest& request);

// What wait_for_lease would take now; nothing where it would wait. Takes nothing.
Result<Addresses> foresee_lease(const Node& node, const LeaseRequest& request);

}  // namespace gpufence
