#include "schedulers/slurm/login.h"

#include "base/log.h"
#include "base/text.h"
#include "schedulers/scheduler.h"
#include "schedulers/slurm/adapter.h"
#include "schedulers/slurm/cgroups.h"
#include "schedulers/slurm/holds.h"

namespace gpufence {
namespace {

using Ids = std::vector<std::string>;

// A slip in the PAM file is logged, and refuses nobody.
SlurmController controller_from(const std::vector<std::string>& arguments) {
  std::string bin;
  std::string conf;
  for (const std::string& argument : arguments) {
    if (const auto folder = after_prefix(argument, "slurm_bin=")) {
      bin = *folder;
    } else if (const auto file = after_prefix(argument, "slurm_conf=")) {
      conf = *file;
    } else {
      log_error(
          "pam_gpufence.so",
          fail("unknown argument '{}'", argument).hint("it takes slurm_bin=, slurm_conf=, timeout=SECONDS"));
    }
  }
  return SlurmController(slurm_environment(bin, conf, ""));
}

// Newer releases keep the job's id out of the path; the step's daemon, which is in there too, has it.
std::optional<std::string> adopting_job(const CgroupPaths& cgroups) {
  if (const auto job = slurm_scheduler().enclosing_job({.cgroups = cgroups})) return job->id;
  const std::optional<std::string> step = step_cgroup_of(cgroups.v2);
  if (!step) return std::nullopt;
  for (const StepDaemon& daemon : step_daemons()) {
    if (step_cgroup_of(cgroups_of(daemon.pid).value_or({}).v2) == step) return daemon.job_id;
  }
  return std::nullopt;
}

struct Candidates {
  Ids jobs;                           // all of the user's here that are known, lowest id first
  std::optional<std::string> chosen;  // by pam_slurm_adopt
};

// pam_systemd takes a login out of the job's cgroup again, and leaves only the variable.
Result<Candidates> find_candidates(const Process& self, const SlurmController& controller) {
  Candidates found{recorded_slurm_jobs(self.uid), adopting_job(self.cgroups)};
  const std::string named = self.environment.get("SLURM_JOB_ID").value_or("");
  if (!found.chosen && !contains(found.jobs, named))
    found.jobs = TRY(running_slurm_jobs(self.uid, controller));
  if (!found.chosen && contains(found.jobs, named)) found.chosen = named;
  return found;
}

// What a job has here. Until it has a step, a record with its id may be that of an earlier run.
struct Allocation {
  std::string job_id;
  std::optional<Hold> recorded;
  std::string positions;  // from the controller, without a record

  bool has_gpus() const { return recorded ? !recorded->gpus.empty() : !positions.empty(); }
};

Result<Allocation> allocation_of(const std::string& job_id, uid_t uid, const SlurmController& controller) {
  std::optional<Hold> hold = TRY(find_slurm_hold(job_id, uid, {}));
  if (hold && has_step_daemon(job_id)) return Allocation{job_id, std::move(hold)};
  return Allocation{job_id, std::nullopt, TRY(controller.gpus_of(job_id))};
}

Result<Allocation> choose(const Candidates& candidates, uid_t uid, const SlurmController& controller) {
  Allocation newest =
      TRY(allocation_of(candidates.chosen ? *candidates.chosen : candidates.jobs.back(), uid, controller));
  if (candidates.chosen || newest.has_gpus()) return newest;
  for (auto job = candidates.jobs.rbegin() + 1; job != candidates.jobs.rend(); ++job) {
    Result<Allocation> older = allocation_of(*job, uid, controller);  // it may have ended meanwhile
    if (older && older->has_gpus()) return older;
  }
  return newest;
}

// The epilog finds only the cgroups and the holds that exist when it runs. `admit` notices the end of a job
// that has a record, and for any other the controller is asked again.
Result<LoginJob> join_job(Site& site, uid_t uid, const Allocation& allocation,
                          const SlurmController& controller) {
  LoginJob job{.grant = {slurm_scheduler().job(allocation.job_id)}};
  if (!allocation.has_gpus()) return job;
  if (allocation.recorded) {
    recall_uuids(site.node, *allocation.recorded);
    job.grant.gpus = TRY(gpus_in_hold(site.node, *allocation.recorded));
    job.admission.hold = allocation.recorded;
    return job;
  }
  const SlurmGpuList list = TRY(gpu_list_for(site.node, controller.environment(), {}));
  job.grant.gpus = in_pci_order(TRY(list.at_each(allocation.positions)));
  Hold hold = slurm_hold(allocation.job_id, uid, {}, site.node.addresses_of(job.grant.gpus));
  hold.id = login_hold_id(hold.job);
  hold.positions = list.positions_of(job.grant.gpus);
  job.confirm = [&site, hold, controller]() -> Result<void> {
    // With no answer the hold stays for the epilog, since the user's other logins may depend on it.
    if (contains(TRY(controller.running_jobs(hold.uid)), hold.job)) return {};
    TRY(release(site, hold.kind, hold.id, "exit"));
    return Error{.code = ESRCH};
  };
  job.admission.hold = std::move(hold);
  return job;
}

Result<LoginJob> find_job(Site& site, const Process& self, const SlurmController& controller) {
  const Candidates candidates = TRY(find_candidates(self, controller));
  if (!candidates.chosen && candidates.jobs.empty())
    return LoginJob{.greeting = "you have no job on this node, so this login has no GPU"};
  LoginJob job = TRY(join_job(site, self.uid, TRY(choose(candidates, self.uid, controller)), controller));
  const size_t count = job.grant.gpus.size();
  job.greeting = text("this login joined {}, with {}", describe(*job.grant.job),
                      count == 0 ? "no GPU" : counted(count, "GPU"));
  if (candidates.jobs.size() > 1) {
    job.greeting +=
        text("\n  your jobs here: {}; for a shell in another: srun --jobid ID --overlap --pty bash",
             join(candidates.jobs, ", "));
  }
  job.grant = as_seen_from(self, job.grant);
  return job;
}

}  // namespace

Result<LoginJob> slurm_job_of_login(Site& site, const Login& login) {
  const Process& self = login.process;
  for (const std::string& path : self.cgroups.all) {
    const std::optional<std::string> step = step_cgroup_of(path);
    if (!step || step->ends_with("/step_extern")) continue;
    return fail("the login service runs inside a Slurm step, {}", *step)
        .hint("restart it from outside any job");
  }
  Result<LoginJob> found =
      site.node.gpus.empty() ? LoginJob{} : find_job(site, self, controller_from(login.arguments));
  // A login whose job is unknown goes ahead with no GPU, unless its fence would bind the job's later logins
  // too.
  if (!found && (step_cgroup_of(self.cgroups.v1) || step_cgroup_of(self.cgroups.v2))) return found;
  LoginJob job;
  std::string about = "no job";
  if (found) {
    job = found.take();
  } else {
    log_error(text("login of {} gets no GPU", login.user), found.error());
    about = "job unknown: " + found.error().message;
    job.greeting = found.take_error().context("this login has no GPU, as its job is unknown").describe();
  }
  job.admission.subject =
      text("login of {} ({})", login.user, job.grant.job ? describe(*job.grant.job) : about);
  job.admission.gpus = job.grant.gpus;
  job.admission.placement =
      TRY(place_job_member(site.node, self.cgroups, job.grant.job.value_or(Job{}).id, self.uid, self.pid));
  if (job.admission.placement) job.admission.placement->leader = self.pid;
  return job;
}

}  // namespace gpufence
