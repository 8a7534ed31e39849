#include "pipeline/pipeline.h"

#include "grant/choice.h"
#include "grant/scope.h"
#include "node/discover.h"
#include "node/lazy_nodes.h"

namespace gpufence {

Result<Launch> prepare(const Request& request) {
  Launch launch;
  launch.config = TRY(load_config());
  launch.driver_libraries = launch.config.container_driver_libraries;
  launch.self = TRY(this_process());
  launch.node = TRY(discover_node());
  make_lazy_nodes(launch.node);
  Obtained obtained = TRY(obtain_gpus(launch.node, launch.self, request));
  launch.grant = std::move(obtained.grant);
  launch.lease = std::move(obtained.lease);
  TRY(require_usable(launch.node, launch.grant));
  launch.plan = make_plan(launch.node, launch.grant.gpus);
  return launch;
}

void narrow(Launch& launch, const std::vector<GpuRef>& gpus) {
  launch.grant.gpus = common_gpus(gpus, launch.grant.gpus);
  launch.plan = make_plan(launch.node, launch.grant.gpus);
}

Result<FenceKind> enforce(const Launch& launch, FenceChoice choice) {
  const FenceKind fence = TRY(enter_fence(launch.plan, choice, launch.self));
  if (launch.lease) launch.lease->note_fence(name_of(fence));
  return fence;
}

std::vector<VariableChange> environment(const Launch& launch, FenceKind fence, IdFormat format) {
  const VariableRequest request{launch.grant.gpus,
                                fence == FenceKind::env ? reachable_gpus(launch.node) : launch.grant.gpus,
                                fence, format, launch.driver_libraries};
  std::vector<VariableChange> changes = plan_variables(launch.node, request, launch.self.environment);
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
  const VariableRequest request{launch.grant.gpus, reachable_gpus(launch.node), fence_in_force(launch),
                                format, launch.driver_libraries};
  return plan_variables(launch.node, request, launch.self.environment);
}

std::vector<GpuRef> reachable_gpus(const Node& node) {
  std::vector<GpuRef> refs = node.smallest_parts(node.whole_gpus());
  std::erase_if(refs, [&](const GpuRef& ref) { return !node.reaches(ref); });
  return refs;
}

}  // namespace gpufence
