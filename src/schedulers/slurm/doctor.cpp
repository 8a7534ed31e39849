// What doctor knows of Slurm's jobs, and the remedies that Slurm offers.
#include "base/quote.h"
#include "schedulers/adviser.h"
#include "schedulers/slurm/adapter_health.h"
#include "schedulers/slurm/holds.h"
#include "schedulers/slurm/tools.h"

namespace gpufence::doctor {
namespace {

std::vector<GpuRef> recorded_gpus(Node& node, const Job& job, const Process& process) {
  const std::optional<Hold> hold =
      find_slurm_hold(job.id, process.uid, process.environment).value_or(std::nullopt);
  if (!hold) return {};
  recall_uuids(node, *hold);
  return gpus_in_hold(node, *hold).value_or({});
}

Remedy close_graphics_nodes() {
  return {Actor::administrator, "name all of each GPU's nodes in gres.conf, as in",
          "Name=gpu MultipleFiles=/dev/nvidia0,/dev/dri/card1,/dev/dri/renderD128"};
}

Remedy set_no_foreign_masks() {
  return {Actor::administrator, "add to each GPU's line in gres.conf", "Flags=nvidia_gpu_env"};
}

Remedy start_inside(const Job& job) {
  return {Actor::user, "start it inside the job",
          text("srun --overlap --jobid {} COMMAND", shell_word(job.id))};
}

Remedy ask_for_gpu() {
  return {Actor::user, "ask for a GPU, in sbatch and in the step that starts it",
          "srun --gres=gpu:1 COMMAND"};
}

Remedy share_gpus_among(size_t tasks, size_t gpus) {
  return {Actor::user, "give the GPUs to the step, and let each task pick by SLURM_LOCALID",
          text("srun --ntasks-per-node={} --gres=gpu:{} COMMAND", tasks, gpus)};
}

}  // namespace
}  // namespace gpufence::doctor

constexpr gpufence::doctor::Adviser gpufence::kSlurmAdviser{
    .check_adapters = doctor::check_slurm_adapters,
    .needed_variables = "SLURM_CONF",
    .task_gpus_variable = "SLURM_STEP_GPUS",
    .recorded_gpus = doctor::recorded_gpus,
    .close_graphics_nodes = doctor::close_graphics_nodes,
    .set_no_foreign_masks = doctor::set_no_foreign_masks,
    .start_inside = doctor::start_inside,
    .share_gpus_among = doctor::share_gpus_among,
    .ask_for_gpu = doctor::ask_for_gpu,
    .mask_word = "NoDevFiles",
    .why_mask_word =
        "an old Slurm writes that word where a job asked for no GPU, or where gres.conf has no File="};
