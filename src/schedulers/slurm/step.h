// A step's GPUs, as root works them out inside slurmstepd. A step's environment starts as the user's own, and
// Slurm overwrites only some of its variables, so the question is always which of them are Slurm's word.
#pragma once

#include <functional>

#include "schedulers/slurm/gpu_list.h"

namespace gpufence {

inline constexpr const char* kConstrainedShellAdvice =
    "ConstrainDevices closes the GPUs that a step did not ask for: use 'srun --overlap --pty bash', or have "
    "the administrator set LaunchParameters=use_interactive_step";

struct SlurmStep {
  uint32_t id = 0;          // as SPANK gives it
  Environment environment;  // before Slurm binds the tasks
  bool is_shell = false;    // it has a terminal, and the site gives such a step its job's GPUs
};

// "batch", "interactive", "extern", or the number.
std::string slurm_step_name(uint32_t id);

struct StepGpus {
  std::vector<GpuRef> gpus;  // in PCI order
  // The step is a shell that ConstrainDevices keeps from its job's GPUs.
  bool is_shut_out = false;
};

// `recorded` is what the prolog saw, and bounds the result. A job that began before the plugin was installed
// has no record; `ask_for_job` is called where its variables cannot settle the matter.
Result<StepGpus> gpus_of_step(const SlurmStep& step, const Result<SlurmGpuList>& list,
                              const std::optional<std::vector<GpuRef>>& recorded,
                              const std::function<Result<std::string>()>& ask_for_job);

// The part of a step's GPUs that one task is to use, after --gpus-per-task and --gpu-bind. `reachable` is the
// part that the task can open, and `bound` is its environment once Slurm has bound it.
std::vector<GpuRef> gpus_of_task(const SlurmStep& step, const Result<SlurmGpuList>& list,
                                 const std::vector<GpuRef>& step_gpus, const std::vector<GpuRef>& reachable,
                                 const Environment& bound);

}  // namespace gpufence
