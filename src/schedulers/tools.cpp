#include "schedulers/tools.h"

#include <algorithm>
#include <array>

namespace gpufence {

std::span<const Tools* const> all_tools() {
  static const std::array kTable{
#define SCHEDULER(name) &name##_tools(),
#include "schedulers/table.inc"
#undef SCHEDULER
  };
  return kTable;
}

const Tools& tools_for(const Job& job) {
  static constexpr Tools kNone{};
  for (const Tools* tools : all_tools()) {
    if (tools->scheduler().name == job.scheduler) return *tools;
  }
  return kNone;
}

bool is_login_step(const Job& job) {
  return !job.step.empty() && job.step == tools_for(job).login_step;
}

StepShare step_share(const Environment& environment) {
  StepShare most;
  for (const Tools* tools : all_tools()) {
    if (tools->step_share == nullptr) continue;
    const StepShare share = tools->step_share(environment);
    most = {std::max(most.tasks, share.tasks), std::max(most.tasks_here, share.tasks_here),
            std::max(most.gpus_here, share.gpus_here), std::max(most.cpus_here, share.cpus_here)};
  }
  return most;
}

std::string node_name(const Environment& environment) {
  for (const Tools* tools : all_tools()) {
    if (tools->node_name != nullptr) return tools->node_name(environment);
  }
  return host_name();
}

}  // namespace gpufence
