#include "launch/inventory.h"

#include "base/text.h"
#include "launch/launch.h"
#include "launch/leases/lease.h"
#include "node/discover.h"
#include "node/guard_notice.h"
#include "node/health.h"
#include "node/landlock_notice.h"
#include "node/lazy_nodes.h"
#include "node/nvml.h"

namespace gpufence {

Result<Inventory> take_full_inventory(bool past_guard) {
  Inventory inventory{TRY(discover_node(Recall::own_too))};
  mark_faults(inventory.node, find_lost_gpus(inventory.node, inventory.node.whole_gpus()));
  make_lazy_nodes(inventory.node);
  if (past_guard) look_past_guard(inventory.node, TRY(this_process()));
  inventory.problems = unreadable_gpus(inventory.node);
  if (!lacks_uuids(inventory.node)) return inventory;
  if (auto learnt = learn_uuids(inventory.node); !learnt) {
    inventory.problems.push_back(learnt.take_error().context("some UUIDs are unknown"));
  }
  return inventory;
}

std::vector<Error> unreadable_gpus(const Node& node) {
  std::vector<Error> problems;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.problem.empty() || gpu.excluded) continue;
    problems.push_back(fail("the GPU at {} stays closed to every job: {}", gpu.address, gpu.problem));
  }
  return problems;
}

Result<std::optional<Grant>> look_up_job(Node& node, const std::optional<std::string>& job_id) {
  const Process self = TRY(this_process());
  bool found = false;
  Grant grant = TRY(resolve_with_uuids(node, [&]() -> Result<Grant> {
    const std::optional<Grant> any =
        TRY((enclosing_job(self) ? find_job_grant : find_grant)(node, self, job_id));
    found = any.has_value();
    return any.value_or(Grant{});
  }));
  return found ? std::optional(std::move(grant)) : std::nullopt;
}

void look_past_guard(Node& node, const Process& self) {
  const auto is_a_fence = [](const std::string& path) { return has_text(path, "/gpufence-"); };
  const bool is_fenced = self.environment.get("GPUFENCE_FENCE").value_or("").starts_with("cgroup") ||
                         std::any_of(self.cgroups.all.begin(), self.cgroups.all.end(), is_a_fence);
  if (is_fenced || is_in_landlock_fence() || !read_guard_notice() || enclosing_job(self)) return;
  const std::optional<Hold> lease = enclosing_service_lease();
  if (!lease || !lease->fence.starts_with("cgroup")) see_through_guard(node);
}

}  // namespace gpufence
