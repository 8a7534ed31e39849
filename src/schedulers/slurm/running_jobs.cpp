// Every user's jobs on this node, from the controller.
#include "base/text.h"
#include "schedulers/slurm/controller.h"
#include "schedulers/slurm/gpu_list.h"
#include "schedulers/slurm/tools.h"

namespace gpufence {

// A running job's GPUs do not change, so `memo` keeps their positions, and the controller is asked once.
Result<std::vector<RunningJob>> slurm_jobs_here(const Node& node, const Environment& environment,
                                                JobMemo& memo) {
  const SlurmGpuList list = TRY(SlurmGpuList::read(node, environment));
  const SlurmController controller(environment);
  const std::string output =
      TRY(controller.ask({"squeue", "--noheader", "--all", "--states=RUNNING", "--sort=i", "--format=%A %U",
                          "--nodelist=" + environment.get("SLURMD_NODENAME").value_or("localhost")}));
  std::vector<RunningJob> jobs;
  JobMemo positions;
  for (const std::string_view line : lines(output)) {
    const auto fields = words(line);
    if (fields.size() != 2) continue;
    const std::string id(fields[0]);
    const Result<std::string> asked = memo.contains(id) ? memo[id] : controller.gpus_of(id);
    if (!asked) continue;  // it has just ended
    positions[id] = *asked;
    std::vector<GpuRef> gpus = TRY(list.at_each(*asked));
    jobs.push_back({slurm_scheduler().job(id), parse_number<uid_t>(fields[1]), std::move(gpus)});
  }
  memo = std::move(positions);
  return jobs;
}

}  // namespace gpufence
