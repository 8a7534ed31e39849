#include "ray/routes.h"

#include "base/subprocess.h"
#include "base/text.h"
#include "schedulers/slurm/gpu_list.h"

namespace gpufence::ray {
namespace {

constexpr int kControllerLimitMs = 30'000;

std::optional<Job> job_in_question(const Result<Launch>& here, const Process& self,
                                   const std::optional<std::string>& job_id) {
  if (here) return here->grant.job;
  if (!job_id) return enclosing_job(self);
  const bool has_slurm = find_program("srun", self.environment.get("PATH").value_or("")).has_value();
  return has_slurm && parse_number<uint32_t>(*job_id) ? std::optional(job_named("slurm", *job_id))
                                                      : std::nullopt;
}

Result<std::vector<SlurmNode>> nodes_of(const Job& job, const Environment& environment) {
  const int tasks = parse_number<int>(environment.get("SLURM_STEP_NUM_TASKS").value_or("")).value_or(1);
  if (tasks > 1 && parse_number<uint32_t>(job.step)) {
    return fail("this is one of {} tasks, each of which would start a cluster on the whole job", tasks)
        .hint("leave out srun: gpufence ray calls it for each node");
  }
  const std::string details =
      TRY(output_of({"scontrol", "--details", "show", "job", job.id}, kControllerLimitMs));
  return parse_allocation(details, job.id);
}

// A step has the job's GPUs, whatever fence its srun was started in, and may number them differently.
Words same_gpus(const Launch& here, const Words& choice) {
  if (choice.empty() && (!here.grant.from_enclosing_run || here.grant.gpus.empty())) return {};
  return {choice_of(here.node.ids_of(here.grant.gpus))};
}

}  // namespace

Result<Routes> find_routes(const Result<Launch>& here, const std::optional<std::string>& job_id,
                           const Words& choice) {
  const Process self = TRY(this_process());
  const std::optional<Job> job = job_in_question(here, self, job_id);
  const Words direct_choice = job_id ? Words{"--job=" + *job_id} : Words{};
  if (!job || job->scheduler != "slurm") {
    if (!here) return here.error();
    const Route direct{host_name(), {}, direct_choice};
    return Routes{{direct}, direct};
  }

  std::vector<SlurmNode> nodes = TRY(nodes_of(*job, self.environment));
  const Words own_names = slurm_node_names(self.environment);
  const auto own = std::find_if(nodes.begin(), nodes.end(),
                                [&](const SlurmNode& node) { return contains(own_names, node.name); });
  const bool is_on_head = here && own != nodes.end();
  if (own != nodes.end()) std::rotate(nodes.begin(), own, own + 1);

  Routes routes;
  for (const SlurmNode& node : nodes)
    routes.nodes.push_back({node.name, step_on(node, nodes, job->id), choice});
  if (is_on_head) {
    routes.nodes.front().choice = same_gpus(*here, choice);
    routes.command = {nodes.front().name, {}, direct_choice};
  } else {
    routes.command = routes.nodes.front();
    // By default srun keeps the first Ctrl-C for itself.
    const bool has_terminal = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
    routes.command.step.emplace_back(has_terminal ? "--pty" : "--disable-status");
  }
  return routes;
}

}  // namespace gpufence::ray
