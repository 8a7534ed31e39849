// Everything that a user can ask of the service. It runs nothing for anyone, and opens no path that a caller
// names. Each request is followed here by its keys.
//
// - fence (gpus, on_owned_cgroup, scheduler, job) closes all other GPUs to the caller.
// - lease (count, pools, mark, and more) answers with a place in the queue, and later with GPUs.
// - foresee (count, pools, and more) answers with the GPUs that `lease` would get now.
// - fenced (fence) notes the fence that a lease's leader has set itself.
// - containers (kind, id) makes a cgroup for the containers of one of the caller's holds.
// - reserve (gpus, since, until, name) books those GPUs, and answers with an id.
// - cancel (id, reason) ends a lease, a place in the queue or a reservation.
// - look answers once the monitor has looked.
#pragma once

#include "service/steward.h"

namespace gpufence {

struct Service {
  Site& site;
  Children& children;
  Queue& queue;
  Steward& steward;
};

// Whether the monitor must look first: for a GPU that is new, or because the request may close one to others.
bool needs_look(const Site& site, const Json& request);

// Answers now or later. Never blocks.
void serve_request(const Service& service, Caller caller, const Json& request);

}  // namespace gpufence
