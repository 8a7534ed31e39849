#include "launch/launch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "fence/variables.h"
#include "launch/choice.h"
#include "launch/inventory.h"
#include "node/discover.h"
#include "node/lazy_nodes.h"
#include "node/reach.h"
#include "plan/hand_down.h"
#include "schedulers/witness.h"

namespace gpufence {
namespace {

// Only a lease from the service opens a GPU that the guard closes.
Result<void> require_past_guard(const Node& node, const Grant& grant) {
  for (const GpuRef& ref : grant.gpus) {
    const Gpu& gpu = node[ref.gpu];
    if (!(ref.mig ? gpu.mig[*ref.mig].guarded : gpu.guarded) ||
        verdict_on(node.nodes_of(ref).back().path) != Verdict::denied_by_cgroup)
      continue;
    return fail("the guard closes GPU {}, and the gpufence service is not running to open it",
                node.describe(ref))
        .hint("the administrator must start it: systemctl start gpufence");
  }
  return {};
}

// The guard's denials come and go with other users' holds, so they are no fence.
bool is_guarded_anywhere(const Node& node) {
  return std::any_of(node.gpus.begin(), node.gpus.end(), [](const Gpu& gpu) {
    return gpu.guarded ||
           std::any_of(gpu.mig.begin(), gpu.mig.end(), [](const MigInstance& part) { return part.guarded; });
  });
}

}  // namespace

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
  // The service has moved this process, and root makes its own fence: below the lease's cgroup.
  if (launch.lease && geteuid() == 0) launch.self.cgroups = note_managers(TRY(cgroups_of(0)));
  launch.order_is_chosen = request.gpu_ids.has_value();
  TRY(require_usable(launch.node, launch.grant));
  if (launch.lease) TRY(require_past_guard(launch.node, launch.grant));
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
  if (launch.lease) launch.lease->note_fence(fence, launch.grant.gpus.empty());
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
  changes.push_back(hand_down_variable(launch.node, launch.grant));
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
  return is_guarded_anywhere(launch.node) ? FenceKind::env : inherited_fence(launch.plan, launch.self);
}

std::vector<VariableChange> environment_without_fencing(const Launch& launch, IdFormat format) {
  return variables_for(launch, reachable_gpus(launch.node), fence_in_force(launch), format);
}

}  // namespace gpufence
