#include "fence/question.h"

#include "fence/fence.h"

namespace gpufence {

void close_other_gpus(const Node& node, const std::vector<GpuRef>& gpus) {
  const Result<Process> self = this_process();
  if (!self) return;
  const Plan plan = make_plan(node, gpus);
  for (const FenceChoice choice : {FenceChoice::landlock, FenceChoice::private_dev}) {
    if (enter_fence(plan, choice, *self)) return;
  }
}

}  // namespace gpufence
