#include "launch/launch.h"

#include <sys/stat.h>
#include <unistd.h>

#include "launch/choice.h"
#include "node/discover.h"
#include "node/lazy_nodes.h"
#include "node/masks.h"
#include "plan/hand_down.h"

namespace gpufence {
namespace {

bool goes_through_mps(const Launch& launch) {
  const auto is_cuda = [&](const GpuRef& ref) { return launch.node[ref.gpu].runtime == Runtime::cuda; };
  if (std::none_of(launch.grant.gpus.begin(), launch.grant.gpus.end(), is_cuda)) return false;
  const Environment& variables = launch.self.environment;
  // Root does not follow a path that another user chose. UUIDs are right with or without a daemon.
  if (variables.has(kMpsFolderVariable) && geteuid() == 0 && launch.self.uid != 0) return true;
  const std::string socket = mps_socket([&](std::string_view name) { return variables.get(name); });
  struct stat status {};
  return lstat(socket.c_str(), &status) == 0 && S_ISSOCK(status.st_mode);
}

}  // namespace

Result<Launch> prepare(const Request& request) {
  Launch launch;
  launch.config = TRY(load_config());
  launch.driver_libraries = launch.config.container_driver_libraries;
  launch.self = TRY(this_process());
  launch.node = TRY(discover_node(Recall::own_too));
  make_lazy_nodes(launch.node);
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
  if (launch.lease) launch.lease->note_fence(name_of(fence));
  return fence;
}

std::vector<VariableChange> variables_for(const Launch& launch, const std::vector<GpuRef>& visible,
                                          FenceKind fence, IdFormat format) {
  const VariableRequest request{launch.grant.gpus,
                                visible,
                                fence,
                                goes_through_mps(launch) ? IdFormat::uuid : format,
                                launch.driver_libraries,
                                launch.order_is_chosen};
  return plan_variables(launch.node, request, launch.self.environment);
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

std::vector<GpuRef> reachable_gpus(const Node& node) {
  std::vector<GpuRef> refs = node.smallest_parts(node.whole_gpus());
  std::erase_if(refs, [&](const GpuRef& ref) { return !node.reaches(ref); });
  return refs;
}

}  // namespace gpufence
