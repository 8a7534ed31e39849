// A Flux job's GPUs, and the share of one of its tasks.
#pragma once

#include "schedulers/flux/resources.h"
#include "schedulers/starter.h"

namespace gpufence {

// For a process of `job`, to which Flux gave the GPUs with these ids on this node.
Result<TaskGrant> flux_task_grant(const Node& node, const Process& process, const Job& job,
                                  const Positions& ids, const std::string& source);

}  // namespace gpufence
