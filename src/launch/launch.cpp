#include "launch/launch.h"

#include <sys/stat.h>
#include <unistd.h>

#include "fence/variables.h"
#include "launch/choice.h"
#include "launch/inventory.h"
#include "node/discover.h"
#include "node/lazy_nodes.h"
#include "plan/hand_down.h"
#include "schedulers/witness.h"

namespace gpufence {
Result<Launch> prepare(const Request& request) {
  Launch launch;
  launch.config = TRY(load_config());
  launch.driver_libraries = launch.config.container_driver_libraries;
  launch.self = TRY(this_process());
  launch.self.cgroups = note_managers(launch.self.cgroups);
  launch.node = TRY(discover_node(Recall::own_too));
  make_lazy_nodes(launch.node);
  look_past_guard(launch.node, launch.self);
  Obtained obtained = TRY(obtain_gpus(launch.node, launch.self, request));
  launch.grant = std::move(obtained.grant);
  launch.lease = std::move(obtained.lease);
  launch.order_is_chosen = request.gpu_ids.has_value();
  TRY(require_usable(launch.node, launch.grant));
  launch.plan = make_plan(launch.node, launch.grant.gpus);
  return launch;
}

void narrow(Launch& launch, const std::vector<GpuRef>& gpus) {
  launch.order_is_chosen = launch.order_is_chosen || gpus != launch.grant.gpus;
  launch.grant.gpus = common_gpus(gpus, launch.grant.gpus);
  launch.plan = make_plan(launch.node, launch.grant.gpus);
}

Result<FenceKind> enforce(const Launch& launch, FenceChoice choice) {
  const FenceKind fence = TRY(enter_fence(launch.plan, choice, launch.self));
  if (launch.lease) launch.lease->note_fence(fence);
  return fence;
}

std::vector<VariableChange> variables_for(const Launch& launch, const std::vector<GpuRef>& visible,
                                          FenceKind fence, IdFormat format) {
  return variables_for(
      launch.node,
      {launch.grant.gpus, visible, fence, format, launch.driver_libraries, launch.order_is_chosen},
      launch.self);
}

std::vector<VariableChange> environment(const Launch& launch, FenceKind fence, IdFormat format) {
  std::vector<VariableChange> changes = variables_for(
      launch, fence == FenceKind::env ? reachable_gpus(launch.node) : launch.grant.gpus, fence, format);
  changes.push_back(scope_variable(launch.node, launch.grant));
  return changes;
}

Result<FenceKind> enter(const Launch& launch, FenceChoice choice, IdFormat format) {
  const FenceKind fence = TRY(enforce(launch, choice));
  TRY(change_environment(environment(launch, fence, format)));
  return fence;
}

Result<FenceKind> rehearse(const Launch& launch, FenceChoice choice) {
  return foresee_fence(launch.plan, choice, launch.self);
}

FenceKind fence_in_force(const Launch& launch) {
  return inherited_fence(launch.plan, launch.self);
}

std::vector<VariableChange> environment_without_fencing(const Launch& launch, IdFormat format) {
  return variables_for(launch, reachable_gpus(launch.node), fence_in_force(launch), format);
}

}  // namespace gpufence
