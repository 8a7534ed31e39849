// The inventory and the caller's job, for commands that only look.
#pragma once

#include "schedulers/jobs.h"

namespace gpufence {

struct Inventory {
  Node node;
  std::vector<Error> problems;  // GPUs that could not be read, and UUIDs that could not be learnt
};

// With every UUID, so it asks NVML where some are missing. `past_guard` is as look_past_guard.
Result<Inventory> take_full_inventory(bool past_guard = false);

// One for each GPU whose description could not be read.
std::vector<Error> unreadable_gpus(const Node& node);

// The caller's job, or else what an enclosing `run` gave it. None where there is neither.
Result<std::optional<Grant>> look_up_job(Node& node, const std::optional<std::string>& job_id);

// As see_through_guard, unless `self` is in a job or a cgroup fence, whose denials look the same as the
// guard's.
void look_past_guard(Node& node, const Process& self);

}  // namespace gpufence
