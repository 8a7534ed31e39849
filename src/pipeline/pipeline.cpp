#include "pipeline/pipeline.h"

#include "grant/choice.h"
#include "grant/scope.h"
#include "node/discover.h"
#include "node/lazy_nodes.h"
#include "node/nvml.h"

namespace gpufence {
namespace {

Result<Grant> resolve_request(const Node& node, const Process& self, const Request& request) {
  const std::optional<Grant> limit = TRY(find_grant(node, self, request.job_id));
  if (request.gpu_ids) return choose_gpus(node, limit, *request.gpu_ids);
  if (limit) return *limit;
  return fail("this process is in no job, and no GPU was named").hint("name some with --gpu-ids");
}

bool names_an_instance(const Grant& grant) {
  return std::any_of(grant.gpus.begin(), grant.gpus.end(), [](const GpuRef& ref) { return ref.mig; });
}

}  // namespace

Result<Grant> resolve_with_uuids(Node& node, const std::function<Result<Grant>()>& resolve) {
  Result<Grant> grant = resolve();
  const bool may_help = grant ? names_an_instance(*grant) : grant.error().code == ENOENT;
  if (!may_help || !lacks_uuids(node)) return grant;
  const Result<void> learnt = learn_uuids(node);
  if (grant) return grant;  // without NVML an instance keeps its older name, which CUDA also takes
  if (!learnt)
    return grant.take_error().hint("some UUIDs are known only to NVML, but: " + learnt.error().message);
  return resolve();
}

Result<Launch> prepare(const Request& request) {
  Launch launch;
  launch.config = TRY(load_config());
  launch.driver_libraries = launch.config.container_driver_libraries;
  launch.self = TRY(this_process());
  launch.node = TRY(discover_node());
  make_lazy_nodes(launch.node);
  launch.grant = TRY(
      resolve_with_uuids(launch.node, [&] { return resolve_request(launch.node, launch.self, request); }));
  TRY(require_usable(launch.node, launch.grant));
  launch.plan = make_plan(launch.node, launch.grant.gpus);
  return launch;
}

Result<FenceKind> enforce(const Launch& launch, FenceChoice choice) {
  return enter_fence(launch.plan, choice, launch.self);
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

std::vector<VariableChange> environment_without_fencing(const Launch& launch, IdFormat format) {
  const VariableRequest request{launch.grant.gpus, reachable_gpus(launch.node),
                                inherited_fence(launch.plan, launch.self), format, launch.driver_libraries};
  return plan_variables(launch.node, request, launch.self.environment);
}

std::vector<GpuRef> reachable_gpus(const Node& node) {
  std::vector<GpuRef> refs = node.smallest_parts(node.whole_gpus());
  std::erase_if(refs, [&](const GpuRef& ref) { return !node.reaches(ref); });
  return refs;
}

}  // namespace gpufence
