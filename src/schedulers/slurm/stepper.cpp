#include "schedulers/slurm/stepper.h"

#include <array>

#include "base/subprocess.h"
#include "base/text.h"
#include "formats/hostlist.h"
#include "schedulers/slurm/gpu_list.h"
#include "schedulers/slurm/tools.h"

namespace gpufence {
namespace {

using Words = std::vector<std::string>;

constexpr int kControllerLimitMs = 30'000;
constexpr size_t kMostNodes = 1 << 16;

// 3 from "gpu:a100:2(IDX:0,3),gpu:t4:1(IDX:4),nic:1(IDX:0)".
size_t gpus_in(std::string_view held) {
  size_t count = 0;
  for (const std::string_view item : split(held, ')')) {
    const auto fields = split(split(item.substr(0, item.find('(')), ',').back(), ':');
    if (fields.front() == "gpu") count += parse_number<size_t>(fields.back()).value_or(0);
  }
  return count;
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

bool could_name_job(const std::string& id, const Environment& environment) {
  return parse_number<uint32_t>(id) && find_program("srun", environment.get("PATH").value_or(""));
}

Result<std::vector<NodeStep>> steps_of(const Job& job, const Environment& environment) {
  std::vector<SlurmNode> nodes = TRY(nodes_of(job, environment));
  const Words own_names = slurm_node_names(environment);
  const auto is_this_node = [&](const SlurmNode& node) { return contains(own_names, node.name); };
  if (const auto own = std::find_if(nodes.begin(), nodes.end(), is_this_node); own != nodes.end())
    std::rotate(nodes.begin(), own, own + 1);
  std::vector<NodeStep> steps;
  steps.reserve(nodes.size());
  for (const SlurmNode& node : nodes)
    steps.push_back({node.name, is_this_node(node), step_on(node, nodes, job.id)});
  return steps;
}

// By default srun keeps the first Ctrl-C for itself.
Words foreground_options(bool has_terminal) {
  return {has_terminal ? "--pty" : "--disable-status"};
}

}  // namespace

Result<std::vector<SlurmNode>> parse_allocation(std::string_view details, const std::string& job_id) {
  std::vector<SlurmNode> nodes;
  bool is_ours = false;
  for (const std::string_view line : lines(details)) {
    const auto fields = words(line);
    if (fields.empty()) continue;
    if (const auto id = after_prefix(fields.front(), "JobId=")) is_ours = *id == job_id;
    const auto list = after_prefix(fields.front(), "Nodes=");
    if (!is_ours || !list) continue;
    const size_t gpus = gpus_in(after_prefix(fields.back(), "GRES=").value_or(""));
    const Words names = TRY(expand_hostlist(*list, kMostNodes));
    for (const std::string& name : names) nodes.push_back({name, gpus});
  }
  if (nodes.empty()) return fail("Slurm job {} has no nodes", job_id).hint("it must be running: see squeue");
  return nodes;
}

Words step_on(const SlurmNode& node, const std::vector<SlurmNode>& all, const std::string& job_id) {
  Words step{"srun",      "--jobid=" + job_id, "--nodelist=" + node.name,
             "--nodes=1", "--ntasks=1",        "--overlap",
             "--whole",   "--mpi=none",        "--export=ALL",
             "--quiet"};
  // Left to itself, a step asks for what the job did: the GPUs of every node, or of one task. Slurm refuses
  // --gres where the nodes have unequal shares, and a type where the job named none.
  if (node.gpus > 0) step.push_back(text("--gpus={}", node.gpus));
  // Slurm 22.05 refuses a step that another node of the job could not run, unless that node is excluded.
  Words smaller;
  for (const SlurmNode& other : all) {
    if (other.gpus < node.gpus) smaller.push_back(other.name);
  }
  if (!smaller.empty()) step.push_back("--exclude=" + join(smaller, ","));
  return step;
}

std::vector<VariableChange> without_step_options(const Environment& inherited) {
  constexpr std::array<std::string_view, 9> kKept{"SLURM_CONF",     "SLURM_JWT",      "SLURM_CLUSTER",
                                                  "SLURM_WORKING_", "SLURM_JOB_",     "SLURM_ARRAY_",
                                                  "SLURM_SUBMIT_",  "SLURM_RESTART_", "SLURM_SPANK_"};
  std::vector<VariableChange> changes;
  for (const std::string& entry : inherited.entries()) {
    const auto begins = [&](std::string_view prefix) { return entry.starts_with(prefix); };
    if ((begins("SLURM_") || begins("SRUN_")) && std::none_of(kKept.begin(), kKept.end(), begins)) {
      changes.push_back({entry.substr(0, entry.find('=')), std::nullopt});
    }
  }
  return changes;
}

constexpr Stepper kSlurmStepper{.could_name_job = could_name_job,
                                .steps_of = steps_of,
                                .foreground_options = foreground_options,
                                .step_variables = without_step_options};

}  // namespace gpufence
