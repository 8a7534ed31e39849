#include "schedulers/slurm/step.h"

#include "base/text.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;

constexpr uint32_t kInteractiveStep = 0xfffffffa;
constexpr uint32_t kBatchStep = 0xfffffffb;
constexpr uint32_t kExternStep = 0xfffffffc;
constexpr const char* kJobGpus = "SLURM_JOB_GPUS";
constexpr const char* kStepGpus = "SLURM_STEP_GPUS";

// What a step's variables ask for.
struct Asked {
  std::optional<std::string> positions;  // none: all that the job has
  bool is_slurms_word = false;
  bool is_for_shell = false;
};

bool is_part_of(std::string_view part, std::string_view whole) {
  const auto wanted = split(part, ',');
  const auto all = split(whole, ',');
  return std::all_of(wanted.begin(), wanted.end(), [&](std::string_view one) { return contains(all, one); });
}

// Slurm sets or unsets SLURM_JOB_GPUS in a batch or interactive step, SLURM_STEP_GPUS in a numbered one, and
// SLURM_GPUS_ON_NODE in all. But mpirun's steps (--external-launcher) are numbered and get the job's
// variable, and SPANK does not say which kind a step is.
Asked asked_by(const SlurmStep& step) {
  const std::optional<std::string> of_job = step.environment.get(kJobGpus);
  if (step.id == kBatchStep || step.id == kInteractiveStep) return {of_job.value_or(""), true};
  const bool has_gpus = step.environment.has("SLURM_GPUS_ON_NODE");
  if (const std::optional<std::string> of_step = step.environment.get(kStepGpus))
    return {of_step, has_gpus && (!of_job || is_part_of(*of_step, *of_job))};
  if (has_gpus) return {std::nullopt};
  return step.is_shell ? Asked{.is_for_shell = true} : Asked{"", true};
}

}  // namespace

std::string slurm_step_name(uint32_t id) {
  if (id == kInteractiveStep) return "interactive";
  if (id == kExternStep) return "extern";
  return id < 0xfffffff0 ? std::to_string(id) : "batch";
}

Result<StepGpus> gpus_of_step(const SlurmStep& step, const Result<SlurmGpuList>& list,
                              const std::optional<Refs>& recorded,
                              const std::function<Result<std::string>()>& ask_for_job) {
  const Asked asked = asked_by(step);
  if (asked.positions == "" || (recorded && recorded->empty())) return StepGpus{};
  if (!list) return list.error();
  // Slurm then touches none of the variables.
  if (!list->assigns_gpus()) return StepGpus{};

  const Refs of_job = recorded               ? *recorded
                      : asked.is_slurms_word ? list->all()
                                             : TRY(list->at_each(TRY(ask_for_job())));
  if (asked.is_for_shell && list->constrains_devices()) return StepGpus{{}, !of_job.empty()};
  return StepGpus{
      in_pci_order(asked.positions ? common_gpus(TRY(list->at_each(*asked.positions)), of_job) : of_job)};
}

Refs gpus_of_task(const SlurmStep& step, const Result<SlurmGpuList>& list, const Refs& step_gpus,
                  const Refs& reachable, const Environment& bound) {
  // Where Slurm fences each task, its variable is wrong and its fence is right.
  if (reachable != step_gpus || !list) return reachable;
  const std::optional<std::string> positions = bound.get(kStepGpus);
  if (!positions || positions == step.environment.get(kStepGpus)) return step_gpus;
  return common_gpus(step_gpus, list->at_each(*positions).value_or(step_gpus));
}

}  // namespace gpufence
