#include "schedulers/slurm/tools.h"

#include "base/text.h"
#include "schedulers/slurm/gpu_list.h"

namespace gpufence {
namespace {

StepShare share_of_step(const Environment& environment) {
  const auto number = [&](const char* name) {
    return parse_number<size_t>(environment.get(name).value_or("")).value_or(0);
  };
  const std::optional<std::string> task_ids = environment.get("SLURM_GTIDS");
  return {.tasks = number("SLURM_STEP_NUM_TASKS"),
          .tasks_here = task_ids ? split(*task_ids, ',').size() : 0,
          .gpus_here = number("SLURM_GPUS_ON_NODE"),
          .cpus_here = number("SLURM_CPUS_ON_NODE")};
}

}  // namespace

const Tools& slurm_tools() {
  static constexpr Tools kTools{
      .scheduler = slurm_scheduler,
      .setup = {"slurm", slurm_setup, slurm_check},
      .login_setup = {"ssh", ssh_setup, ssh_check},
      .login_step = "extern",
      .linter = &kSlurmLinter,
      .adviser = &kSlurmAdviser,
      .stepper = &kSlurmStepper,
      .running_jobs = slurm_jobs_here,
      .step_share = share_of_step,
      .node_name = [](const Environment& environment) { return slurm_node_names(environment).front(); }};
  return kTools;
}

}  // namespace gpufence
