#include "launch/left_over.h"

#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "fence/usable.h"
#include "launch/leases/mark.h"
#include "node/discover.h"
#include "plan/hand_down.h"
#include "plan/variables.h"
#include "schedulers/jobs.h"

namespace gpufence {
namespace {

// A run's processes have its mark, or after `su` at least its cgroup. One that /proc hides gets the benefit
// of the doubt.
bool may_be_outside_its_run(const Process& process) {
  const auto is_ours = [](const std::string& path) { return has_text(path, text("/{}", kOwnCgroupPrefix)); };
  const auto& cgroups = process.cgroups.all;
  return process.environment.has(kHandDownVariable) && lock_limit_of(process.pid) && !mark_of(process.pid) &&
         std::none_of(cgroups.begin(), cgroups.end(), is_ours) && !enclosing_job(process);
}

}  // namespace

std::vector<std::string> left_over_variables(const Node& node, const Process& process) {
  if (!may_be_outside_its_run(process)) return {};
  const Environment& environment = process.environment;
  const std::optional<Grant> grant = read_hand_down(node, environment, std::nullopt).value_or({});
  if (!grant || grant->job) return {};
  const FenceKind fence = fence_named(stated_fence(environment, std::nullopt)).value_or(FenceKind::env);
  // A run with no GPU has no lease and so no mark. Only its fence tells.
  if (grant->gpus.empty() && (fence == FenceKind::env || reachable_gpus(node).empty())) return {};

  std::set<std::string> names{kHandDownVariable, "GPUFENCE_GPUS", "GPUFENCE_FENCE"};
  const std::vector<GpuRef> visible = fence == FenceKind::env ? node.whole_gpus() : grant->gpus;
  for (const IdFormat format : {IdFormat::index, IdFormat::uuid}) {
    for (const auto& [name, value] :
         plan_variables(node, {grant->gpus, visible, fence, format, false, true}, {})) {
      // The inventory may lack UUIDs that the run knew.
      const bool lists_its_gpus =
          value && !grant->gpus.empty() && environment.get(name) == environment.get("GPUFENCE_GPUS");
      if (value && (environment.get(name) == value || lists_its_gpus)) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

Result<void> drop_left_over_variables() {
  if (!Environment::current().has(kHandDownVariable) || mark_of(0)) return {};
  const Process self = TRY(this_process());
  if (!may_be_outside_its_run(self)) return {};
  for (const std::string& name : left_over_variables(TRY(discover_node(Recall::own_too)), self))
    TRY(change_environment({{name, std::nullopt}}));
  return {};
}

}  // namespace gpufence
