#include "holds/job_members.h"

#include "fence/verify.h"
#include "node/reach.h"

namespace gpufence {

bool can_move_jobs(const Site& site) {
  return site.config.mode == Mode::enforce;
}

bool is_fenced_to(const Node& node, const std::vector<GpuRef>& gpus) {
  return static_cast<bool>(verify_closed(make_plan(node, gpus)));
}

Result<std::vector<GpuRef>> confirm_admitted(Node& node, const Plan& plan, std::vector<GpuRef> gpus) {
  TRY(verify_closed(plan));
  mark_reachable(node);
  std::erase_if(gpus, [&](const GpuRef& ref) { return !node.reaches(ref); });
  return gpus;
}

}  // namespace gpufence
