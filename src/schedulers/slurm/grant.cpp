// A Slurm job's GPUs, as a process in or beside the job can find them with no help from an administrator.
#include "base/text.h"
#include "schedulers/scheduler.h"
#include "schedulers/slurm/holds.h"
#include "schedulers/slurm/login.h"
#include "schedulers/slurm/step.h"
#include "schedulers/slurm/witness.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;

// The rest of the first path component in Slurm's tree that starts with `prefix`.
std::optional<std::string> from_cgroups(const CgroupPaths& cgroups, std::string_view prefix) {
  for (const std::string& path : cgroups.all) {
    if (!is_in_slurm_tree(path)) continue;
    for (const std::string_view part : split(path, '/')) {
      if (const auto rest = after_prefix(part, prefix)) return std::string(*rest);
    }
  }
  return std::nullopt;
}

// A number, "batch", "interactive" or "extern"; empty for salloc's own shell.
std::string step_from_variables(const Environment& environment) {
  if (!environment.has("SLURMD_NODENAME")) return "";
  // Slurm prints the special ids as signed numbers in some places, and as unsigned ones in others.
  const auto step = parse_number<int64_t>(environment.get("SLURM_STEP_ID").value_or(""));
  return step ? slurm_step_name(static_cast<uint32_t>(*step)) : "batch";
}

// The cgroup is believed first, because variables of an earlier job or step are often inherited. Newer
// releases do not put the job's id in the path.
std::optional<Job> job_around(const Process& process) {
  std::optional<std::string> id = from_cgroups(process.cgroups, "job_");
  if (!id) id = process.environment.get("SLURM_JOB_ID");
  if (!id || !parse_number<uint32_t>(*id)) return std::nullopt;
  return slurm_scheduler().job(
      *id, from_cgroups(process.cgroups, "step_").value_or(step_from_variables(process.environment)));
}

// Slurm sets one of the two, by the kind of step. The other is whatever the submitting shell had.
std::optional<std::string> variable_for(const Job& job, const Environment& environment) {
  if (environment.get("SLURM_JOB_ID") != job.id) return std::nullopt;
  if (job.step == "batch" || job.step == "interactive") return "SLURM_JOB_GPUS";
  if (parse_number<uint32_t>(job.step)) return "SLURM_STEP_GPUS";
  return std::nullopt;
}

Refs reachable_among(const Node& node, Refs refs) {
  std::erase_if(refs, [&](const GpuRef& ref) { return !node.reaches(ref); });
  return refs;
}

// Never with the environment of the process that is being asked about, which may be another user's.
SlurmController controller() {
  return SlurmController(Environment::current());
}

// A step with no variable may be a shell that asked for no GPU in a job that has some.
Result<Grant> assigned(const Node& node, const Process& process, const Job& job,
                       const std::optional<Hold>& hold, const Result<SlurmGpuList>& list) {
  const std::optional<std::string> variable = variable_for(job, process.environment);
  const std::string named = variable ? process.environment.get(*variable).value_or("") : "";
  const auto translated = [&](const std::string& positions, const std::string& source) -> Result<Grant> {
    if (positions.empty()) return Grant{job, {}, source};
    Result<Refs> gpus = list ? list->at_each(positions) : list.error();
    if (!gpus) return gpus.take_error().context(source);
    return Grant{job, gpus.take(), source};
  };

  if (hold) {
    Grant recorded{job, TRY(gpus_in_hold(node, *hold)), Ledger().path_of(hold->kind, hold->id)};
    if (variable == "SLURM_STEP_GPUS" && !named.empty() && list) {
      recorded.gpus = common_gpus(TRY(translated(named, *variable)).gpus, recorded.gpus);
    }
    return recorded;
  }
  if (!named.empty() || variable == "SLURM_JOB_GPUS") return translated(named, *variable);
  return translated(TRY(controller().gpus_of(job.id)), "scontrol show job -d " + job.id);
}

Result<Grant> grant_of(const Node& node, const Process& process, const Job& job) {
  const std::optional<Hold> hold = TRY(find_slurm_hold(job.id, process.uid, process.environment));
  const Result<SlurmGpuList> list = gpu_list_for(node, process.environment, hold);
  Grant grant = TRY(assigned(node, process, job, hold, list));
  if (!list || !list->constrains_devices() || reachable_among(node, grant.gpus) == grant.gpus) return grant;

  // With ConstrainDevices and a GPU for each task, SLURM_STEP_GPUS is wrong, and Slurm's own fence is right.
  Refs left_open = reachable_among(node, list->all());
  if (!left_open.empty() && left_open.size() <= grant.gpus.size() && job == job_around(process)) {
    return Grant{job, std::move(left_open), "Slurm's device cgroup"};
  }
  grant.advice_if_blocked = kConstrainedShellAdvice;
  return grant;
}

Result<std::vector<std::string>> jobs_of(const Process& process) {
  return running_slurm_jobs(process.uid, controller());
}

bool runs_here(const Environment& environment) {
  return find_slurm_conf(environment) && any_process_is_named({"slurmd"});
}

}  // namespace

const Scheduler& slurm_scheduler() {
  static constexpr Scheduler kScheduler{
      .name = "slurm",
      .title = "Slurm",
      .launcher = "slurmstepd",
      .traces = {"/run/slurmd.pid", "/run/slurm/slurmd.pid", "/run/systemd/units/invocation:slurmd.service"},
      .has_steps = true,
      .enclosing_job = job_around,
      .grant = grant_of,
      .jobs_of = jobs_of,
      .runs_here = runs_here,
      .job_of_login = slurm_job_of_login};
  return kScheduler;
}

}  // namespace gpufence
