#include "schedulers/slurm/login.h"

#include "base/files.h"
#include "base/text.h"
#include "holds/adapters.h"
#include "schedulers/scheduler.h"
#include "schedulers/slurm/adapter.h"
#include "schedulers/slurm/cgroups.h"
#include "schedulers/slurm/holds.h"

namespace gpufence {
namespace {

struct PlannedLogin {
  Process self;
  Grant grant;
  std::optional<Hold> hold;
  std::vector<std::string> jobs;  // those that were chosen from; the last was taken
  std::optional<Error> fault;     // why the job is unknown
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
Result<void> join_job(Node& node, PlannedLogin& planned, const SlurmController& controller) {
  planned.jobs = TRY(candidate_jobs(planned.self, controller));
  if (planned.jobs.empty()) return {};
  Grant grant{slurm_scheduler().job(planned.jobs.back())};
  std::optional<Hold> hold = TRY(find_slurm_hold(grant.job->id, planned.self.uid, {}));
  if (hold) recall_uuids(node, *hold);
  if (hold && has_step_daemon(hold->job)) {
    grant.gpus = TRY(gpus_in_hold(node, *hold));
  } else if (const std::string positions = TRY(controller.gpus_of(grant.job->id)); !positions.empty()) {
    const SlurmGpuList list = TRY(gpu_list_for(node, controller.environment(), {}));
    grant.gpus = in_pci_order(TRY(list.at_each(positions)));
    hold = slurm_hold(grant.job->id, planned.self.uid, {}, node.addresses_of(grant.gpus));
    hold->id += kLoginSuffix;
    hold->positions = list.positions_of(grant.gpus);
  }
  if (!grant.gpus.empty()) planned.hold = std::move(hold);
  planned.grant = std::move(grant);
  return {};
}

bool is_fenced_in_place(const CgroupPaths& cgroups) {
  return step_cgroup_of(cgroups.v1) || step_cgroup_of(cgroups.v2);
}

// A login whose job is unknown goes ahead with no GPU, unless its fence would also bind the job's later
// logins.
Result<PlannedLogin> plan_login(Node& node, const Login& login, const SlurmController& controller) {
  PlannedLogin planned{{getpid(), login.uid, login.environment, TRY(cgroups_of(0))}};
  for (const std::string& path : planned.self.cgroups.all) {
    const std::optional<std::string> step = step_cgroup_of(path);
    if (!step || step->ends_with("/step_extern")) continue;
    return fail("the login service runs inside a Slurm step, {}", *step)
        .hint("restart it from outside any job");
  }
  if (auto joined = node.gpus.empty() ? Result<void>() : join_job(node, planned, controller); !joined) {
    if (is_fenced_in_place(planned.self.cgroups)) return joined.take_error();
    planned.fault = joined.take_error();
  }
  return planned;
}

// The epilog finds only the cgroups and the holds that exist when it runs. `admit` notices the end of a job
// that had a record.
Result<void> require_still_running(const Site& site, const PlannedLogin& planned,
                                   const SlurmController& controller) {
  if (!planned.hold || !planned.hold->id.ends_with(kLoginSuffix)) return {};
  if (contains(controller.running_jobs(planned.self.uid).value_or({}), planned.hold->job)) return {};
  TRY(release(site, planned.hold->kind, planned.hold->id, "exit"));
  return Error{.code = ESRCH};
}

std::string greeting_for(const PlannedLogin& planned) {
  if (planned.fault)
    return Error(*planned.fault).context("this login has no GPU, as its job is unknown").describe();
  if (!planned.grant.job) return "you have no job on this node, so this login has no GPU";
  const std::vector<GpuRef>& gpus = planned.grant.gpus;
  std::string greeting = text("this login joined {}, with {}", describe(*planned.grant.job),
                              gpus.empty() ? "no GPU" : counted(gpus.size(), "GPU"));
  if (planned.jobs.size() < 2) return greeting;
  return text("{}\n  your jobs here: {}; for a shell in another: srun --jobid ID --overlap --pty bash",
              greeting, join(planned.jobs, ", "));
}

Result<FencedLogin> admit_login(Site& site, const Login& login) {
  const SlurmController controller(slurm_environment(login.slurm_bin, login.slurm_conf, ""));
  const PlannedLogin planned = TRY(plan_login(site.node, login, controller));
  const Grant& grant = planned.grant;
  const std::string job_id = grant.job.value_or(Job{}).id;
  const std::string job = grant.job       ? describe(*grant.job)
                          : planned.fault ? "job unknown: " + planned.fault->message
                                          : "no job";
  Result<Admitted> admitted = admit(
      site, {text("login of {} ({})", login.user, job), planned.hold, grant.gpus,
             TRY(place_job_member(site.node, planned.self.cgroups, job_id, login.uid, planned.self.pid))});
  if (Result<void> runs = admitted ? require_still_running(site, planned, controller) : admitted.take_error();
      !runs) {
    if (runs.error().code != ESRCH) return runs.take_error();
    return fail("Slurm job {} ended as this login began", job_id).hint("log in again");
  }
  // A driver may yet be loaded, but on a node with no GPU nobody is told anything.
  if (!admitted->fenced || site.node.gpus.empty()) return FencedLogin{};
  if (planned.fault) log_error(text("login of {} gets no GPU", login.user), *planned.fault);
  return FencedLogin{job_member_variables(site, grant, planned.self, fence_on(*admitted->fenced), grant.gpus),
                     greeting_for(planned)};
}

}  // namespace

Result<FencedLogin> fence_login(const Login& login) {
  FencedLogin fenced;
  if (login.uid == 0) return fenced;
  const Config config = read_adapter_settings().config;
  if (config.mode != Mode::off && !config.ssh_exempt_group.empty() &&
      login.is_in_group(config.ssh_exempt_group))
    return fenced;
  TRY(as_mode_says(config, text("login of {} would be refused", login.user), [&](Site& site) -> Result<void> {
    fenced = TRY(admit_login(site, login));
    return {};
  }));
  return fenced;
}

}  // namespace gpufence
