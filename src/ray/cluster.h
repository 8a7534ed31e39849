// The launcher: starts a supervisor (node.h) for each node, waits for the cluster, runs the command, and
// stops.
#pragma once

#include <functional>

#include "ray/routes.h"

namespace gpufence::ray {

struct ClusterPlan {
  Settings settings;
  Routes routes;
  Words command;
  int64_t start_limit_s = 0;
};

// The command's exit status, or 128 + N for a signal before it started. Progress and warnings go to `say`.
// However this process ends, the cluster ends too.
Result<int> run_cluster(const ClusterPlan& plan, const std::function<void(const Error&)>& say);

}  // namespace gpufence::ray
