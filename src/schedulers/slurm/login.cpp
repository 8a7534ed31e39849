#include "schedulers/slurm/login.h"

#include "base/files.h"
#include "base/text.h"
#include "fence/descriptors.h"
#include "fence/verify.h"
#include "holds/adapter.h"
#include "node/discover.h"
#include "schedulers/scheduler.h"
#include "schedulers/slurm/adapter.h"
#include "schedulers/slurm/cgroups.h"
#include "schedulers/slurm/holds.h"

namespace gpufence {
namespace {

struct PlannedLogin {
  Launch launch;
  std::vector<std::string> jobs;  // those that were chosen from; the last was taken
  bool is_recorded = false;
  std::optional<Error> fault;  // why the job is unknown
};

// Newer releases keep the job's id out of the path; the step's daemon, which is in there too, has it.
std::optional<std::string> adopting_job(const CgroupPaths& cgroups) {
  if (const auto job = slurm_scheduler().enclosing_job({.cgroups = cgroups})) return job->id;
  const std::optional<std::string> step = step_cgroup_of(cgroups.v2);
  if (!step) return std::nullopt;
  for (const StepDaemon& daemon : step_daemons()) {
    const std::string paths = read_file(text("/proc/{}/cgroup", daemon.pid)).value_or("");
    if (step_cgroup_of(parse_cgroup_paths(paths).v2) == step) return daemon.job_id;
  }
  return std::nullopt;
}

// pam_systemd takes a login out of the job's cgroup again, and leaves only the variable.
Result<std::vector<std::string>> candidate_jobs(const Process& self, const SlurmController& controller) {
  if (const auto adopted = adopting_job(self.cgroups)) return std::vector{*adopted};
  const std::string named = self.environment.get("SLURM_JOB_ID").value_or("");
  if (parse_number<uint32_t>(named) && TRY(find_slurm_hold(named, self.uid, {})) && has_step_daemon(named))
    return std::vector{named};
  std::vector<std::string> jobs = TRY(running_slurm_jobs(self.uid, controller));
  return contains(jobs, named) ? std::vector{named} : jobs;
}

// Until a job has a step, a record with its id may be that of an earlier run.
Result<void> join_job(PlannedLogin& planned, const SlurmController& controller) {
  Launch& launch = planned.launch;
  planned.jobs = TRY(candidate_jobs(launch.self, controller));
  if (planned.jobs.empty()) return {};
  Grant grant{slurm_scheduler().job(planned.jobs.back())};
  const std::optional<Hold> hold = TRY(find_slurm_hold(grant.job->id, launch.self.uid, {}));
  if (hold) recall_uuids(launch.node, *hold);
  planned.is_recorded = hold && has_step_daemon(hold->job);
  if (planned.is_recorded) {
    grant.gpus = TRY(gpus_in_hold(launch.node, *hold));
  } else if (const std::string positions = TRY(controller.gpus_of(grant.job->id)); !positions.empty()) {
    const SlurmGpuList list = TRY(gpu_list_for(launch.node, controller.environment(), {}));
    grant.gpus = in_pci_order(TRY(list.at_each(positions)));
  }
  launch.grant = std::move(grant);
  return {};
}

bool is_fenced_in_place(const CgroupPaths& cgroups) {
  return step_cgroup_of(cgroups.v1) || step_cgroup_of(cgroups.v2);
}

// A login whose job is unknown goes ahead with no GPU, unless its fence would also bind the job's later
// logins.
Result<PlannedLogin> plan_login(const Login& login, const Config& config, const SlurmController& controller) {
  PlannedLogin planned{
      {.config = config, .self = {getpid(), login.uid, login.environment, TRY(own_cgroups())}}};
  Launch& launch = planned.launch;
  for (const std::string& path : launch.self.cgroups.all) {
    const std::optional<std::string> step = step_cgroup_of(path);
    if (!step || step->ends_with("/step_extern")) continue;
    return fail("the login service runs inside a Slurm step, {}", *step)
        .hint("restart it from outside any job");
  }
  launch.node = TRY(discover_node());
  if (auto joined = launch.node.gpus.empty() ? Result<void>() : join_job(planned, controller); !joined) {
    if (is_fenced_in_place(launch.self.cgroups)) return joined.take_error();
    planned.fault = joined.take_error();
  }
  launch.plan = make_plan(launch.node, launch.grant.gpus);
  return planned;
}

// The epilog finds only the cgroups that exist when it runs.
bool has_ended(const PlannedLogin& planned, const SlurmController& controller) {
  const Launch& launch = planned.launch;
  if (launch.grant.gpus.empty() || is_fenced_in_place(launch.self.cgroups)) return false;
  const std::string& job_id = launch.grant.job->id;
  if (planned.is_recorded) return !find_slurm_hold(job_id, launch.self.uid, {}).value_or({});
  return !contains(controller.running_jobs(launch.self.uid).value_or({}), job_id);
}

std::string greeting_for(const PlannedLogin& planned) {
  const Launch& launch = planned.launch;
  if (planned.fault)
    return Error(*planned.fault).context("this login has no GPU, as its job is unknown").describe();
  if (!launch.grant.job) return "you have no job on this node, so this login has no GPU";
  const std::vector<GpuRef>& gpus = launch.grant.gpus;
  std::string greeting = text("this login joined {}, with {}", describe(*launch.grant.job),
                              gpus.empty() ? "no GPU" : counted(gpus.size(), "GPU"));
  if (planned.jobs.size() < 2) return greeting;
  return text("{}\n  your jobs here: {}; for a shell in another: srun --jobid ID --overlap --pty bash",
              greeting, join(planned.jobs, ", "));
}

Result<FencedLogin> enforce_login(const PlannedLogin& planned, const SlurmController& controller) {
  const Launch& launch = planned.launch;
  const std::string job_id = launch.grant.job.value_or(Job{}).id;
  const CgroupFence fence =
      TRY(fence_job_member(launch.self.cgroups, launch.plan, {job_id, launch.self.uid, launch.self.pid}));
  if (has_ended(planned, controller))
    return fail("Slurm job {} ended as this login began", job_id).hint("log in again");
  TRY(verify_closed(launch.plan));
  TRY(drop_closed_descriptors(launch.plan, fence.kind));
  return FencedLogin{job_member_variables(launch, fence.kind, launch.grant.gpus), greeting_for(planned)};
}

Result<void> report_login(const Login& login, const Config& config, const SlurmController& controller) {
  const PlannedLogin planned = TRY(plan_login(login, config, controller));
  const Launch& launch = planned.launch;
  TRY(foresee_job_fence(launch.self.cgroups));
  const std::string job = launch.grant.job ? describe(*launch.grant.job)
                          : planned.fault  ? "job unknown: " + planned.fault->message
                                           : "no job";
  log_line(Severity::note, report_line(text("login of {} ({})", login.user, job), launch.node,
                                       launch.grant.gpus, launch.plan));
  return {};
}

}  // namespace

Result<FencedLogin> fence_login(const Login& login) {
  if (login.uid == 0) return FencedLogin{};
  const Config config = read_adapter_settings().config;
  if (config.mode == Mode::off ||
      (!config.ssh_exempt_group.empty() && login.is_in_group(config.ssh_exempt_group)))
    return FencedLogin{};
  const SlurmController controller(slurm_environment(login.slurm_bin, login.slurm_conf, ""));
  if (config.mode == Mode::report) {
    if (auto reported = without_exceptions([&] { return report_login(login, config, controller); });
        !reported)
      log_error(text("report: login of {} would be refused", login.user), reported.error());
    return FencedLogin{};
  }
  const PlannedLogin planned = TRY(plan_login(login, config, controller));
  if (planned.launch.node.gpus.empty()) {
    // A driver may yet be loaded, but on such a node nobody is told anything.
    Result<FencedLogin> fenced = enforce_login(planned, controller);
    if (!fenced && !can_go_unfenced(planned.launch.node)) return fenced;
    return FencedLogin{};
  }
  if (planned.fault) log_error(text("login of {} gets no GPU", login.user), *planned.fault);
  return enforce_login(planned, controller);
}

}  // namespace gpufence
