#include "schedulers/slurm/adapter.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/text.h"
#include "base/users.h"
#include "fence/usable.h"
#include "holds/job_members.h"
#include "node/nvml.h"
#include "process/process.h"
#include "schedulers/scheduler.h"
#include "schedulers/slurm/cgroups.h"
#include "schedulers/slurm/holds.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;

// The job waits for the prolog, and slurmd drains the node if that takes too long.
constexpr int kPrologNvmlLimitMs = 10'000;

// The running program is slurmstepd, and squeue is installed under the same prefix.
SlurmController controller_for(const Environment& slurm) {
  return SlurmController(slurm_environment(installed_path("bin").value_or(""),
                                           slurm.get("SLURM_CONF").value_or(""),
                                           slurm.get("SLURMD_NODENAME").value_or("")));
}

// The record goes first. A login looks for it again once it has a cgroup, so it cannot slip between the two.
Result<void> release_job(const Site& site, const std::string& job_id, const Environment& slurm,
                         std::string_view ended_by) {
  const std::string id = slurm_hold_id(job_id, slurm);
  Result<void> released = release(site, "slurm", id, ended_by);
  if (const std::string login = login_hold_id(job_id);
      released && exists(site.ledger.path_of("slurm", login)))
    released = release(site, "slurm", login, ended_by);
  TRY(shut_out(site, cgroups_made_for(job_id)));
  return released;
}

// Jobs can share a GPU, and an allocation need have no step, so only the controller knows for certain.
Result<void> release_ended_holders(const Site& site, const Hold& newcomer, const Environment& slurm) {
  std::vector<Hold> suspects = TRY(site.ledger.list("slurm")).holds;
  std::erase_if(suspects, [&](const Hold& hold) {
    const auto is_shared = [&](const std::string& gpu) { return contains(newcomer.gpus, gpu); };
    const std::string id = slurm_hold_id(hold.job, slurm);
    return hold.job == newcomer.job || (hold.id != id && hold.id != login_hold_id(hold.job)) ||
           std::none_of(hold.gpus.begin(), hold.gpus.end(), is_shared) || has_step_daemon(hold.job);
  });
  if (suspects.empty()) return {};
  const std::vector<std::string> present = TRY(controller_for(slurm).all_jobs());
  for (const Hold& hold : suspects) {
    if (contains(present, hold.job)) continue;
    log_line(LOG_WARNING, text("Slurm job {} ended without its epilog; releasing its GPUs", hold.job));
    TRY(release_job(site, hold.job, slurm, "a missed end"));
  }
  return {};
}

Result<void> record_mig_uuids(Site& site, const Refs& gpus, Hold hold) {
  if (std::none_of(gpus.begin(), gpus.end(), [](const GpuRef& ref) { return ref.mig; })) return {};
  TRY(learn_uuids(site.node, kPrologNvmlLimitMs));
  for (const GpuRef& ref : gpus) hold.uuids.push_back(ref.mig ? site.node[ref.gpu].mig[*ref.mig].uuid : "");
  TRY(admit(site, {.hold = hold}));
  return {};
}

// The task's own descriptors are not set up yet, but it has inherited the terminal that slurmstepd opened.
// SLURM_PTY_PORT will not do: every step that is started from a shell inherits it.
bool step_has_terminal() {
  const auto is_terminal = [](int fd) {
    struct stat status {};
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(5, 2);
  };
  const std::vector<int> descriptors = open_descriptors().value_or({});
  return std::any_of(descriptors.begin(), descriptors.end(), is_terminal);
}

Result<Refs> defer_to_slurm(const Node& node, const SlurmGpuList& list, const Refs& gpus,
                            std::optional<Hold>& hold) {
  const Refs open = TRY(list.as_constrained(node, gpus));
  if (open == gpus) return gpus;
  log_line(LOG_WARNING,
           text("by gres.conf a step has {}, but ConstrainDevices left {} open, so it gets those",
                node.describe(gpus), node.describe(open)));
  if (!hold || hold->gpus.size() != open.size()) return open;
  hold->gpus = node.addresses_of(open);
  hold->uuids.clear();
  return open;
}

// For a job that began before the plugin was installed.
Result<Hold> late_hold(const Site& site, const SlurmTask& task, const Environment& slurm,
                       const SlurmGpuList& list) {
  const Refs gpus = in_pci_order(TRY(list.at_each(TRY(controller_for(slurm).gpus_of(task.job_id)))));
  Hold hold = slurm_hold(task.job_id, task.uid, slurm, site.node.addresses_of(gpus));
  hold.positions = list.positions_of(gpus);
  return hold;
}

Result<std::optional<Placement>> place_task(const SlurmTask& task, const FencedTask& planned) {
  const pid_t parent = getppid();
  const Node& node = planned.site.node;
  std::optional<Placement> placement =
      TRY(place_job_member(node, planned.self.cgroups, task.job_id, task.uid, parent));
  if (!placement) return placement;
  placement->calling_thread_only = true;
  // slurmstepd goes where the task goes, because it later runs the user's --task-epilog.
  if (task.is_first && process_name(parent) == "slurmstepd") placement->leader = parent;
  // Each v1 rule is passed down to every task's cgroup, which is too slow to repeat for each of a hundred.
  placement->is_fenced =
      !task.is_first && step_cgroup_of(planned.self.cgroups.v1) && is_fenced_to(node, planned.grant.gpus);
  return placement;
}

// Report mode's log is read to find out whom enforcing would affect. Otherwise a task's start makes no
// look-up.
std::string of_user(const Config& config, const SlurmTask& task) {
  return config.mode == Mode::report ? " of " + user_name(task.uid) : "";
}

Result<std::optional<FencedTask>> admit_task(const Site& site, const SlurmTask& task,
                                             const Environment& slurm) {
  FencedTask planned{.site = site,
                     .self = {getpid(), task.uid, {}, TRY(cgroups_of(0))},
                     .step = {task.step_id, task.environment}};
  Node& node = planned.site.node;
  const auto shell = site.config.switches.find("slurm.allocation_shell");
  planned.step.is_shell = (shell == site.config.switches.end() || shell->second) && step_has_terminal();
  std::optional<Hold> hold = TRY(find_slurm_hold(task.job_id, task.uid, slurm));
  planned.list = gpu_list_for(node, controller_for(slurm).environment(), hold);
  std::optional<Refs> recorded;
  if (hold) {
    recall_uuids(node, *hold);
    recorded = TRY(gpus_in_hold(node, *hold));
  }
  StepGpus given = TRY(gpus_of_step(planned.step, planned.list, recorded,
                                    [&] { return controller_for(slurm).gpus_of(task.job_id); }));
  if (!hold && !given.gpus.empty() && planned.list) hold = TRY(late_hold(site, task, slurm, *planned.list));
  if (planned.list) given.gpus = TRY(defer_to_slurm(node, *planned.list, given.gpus, hold));
  if (given.is_shut_out && task.is_first)
    planned.notice =
        fail("this shell cannot open the GPUs of Slurm job {}", task.job_id).hint(kConstrainedShellAdvice);
  planned.grant = {slurm_scheduler().job(task.job_id, slurm_step_name(task.step_id)), given.gpus};

  const std::string subject = task.is_first ? text("Slurm step {}.{}{}", task.job_id,
                                                   slurm_step_name(task.step_id), of_user(site.config, task))
                                            : "";
  Admitted admitted = TRY(admit(planned.site, {subject, hold, given.gpus, TRY(place_task(task, planned))}));
  if (!admitted.fenced) return std::optional<FencedTask>();
  planned.plan = std::move(admitted.plan);
  planned.fence = fence_on(*admitted.fenced);
  return std::optional(std::move(planned));
}

Result<void> admit_job(Site& site, const std::string& job_id, uid_t uid, const Environment& slurm) {
  const Node& node = site.node;
  Hold hold = slurm_hold(job_id, uid, slurm, {});
  Refs gpus;
  Result<void> released;
  if (const std::string positions = slurm.get("SLURM_JOB_GPUS").value_or(""); !positions.empty()) {
    const Environment files = controller_for(slurm).environment();
    SlurmGpuList list = TRY(SlurmGpuList::read(node, files));
    hold.gpus = node.addresses_of(TRY(list.at_each(positions)));
    const Refs displaced = TRY(TRY(gpu_list_for(node, files, {})).at_each(positions));
    for (const GpuRef& ref : displaced) hold.gpus.push_back(node.address_of(ref));
    released = release_ended_holders(site, hold, slurm);
    // Only a fence can move a job out of an earlier one's way.
    if (can_move_jobs(site)) list = TRY(gpu_list_for(node, files, {}));
    gpus = in_pci_order(TRY(list.at_each(positions)));
    hold.gpus = node.addresses_of(gpus);
    hold.positions = list.positions_of(gpus);
  }
  TRY(admit(site, {.hold = hold}));
  TRY(record_mig_uuids(site, gpus, hold));
  if (const std::string login = login_hold_id(job_id); exists(site.ledger.path_of("slurm", login)))
    TRY(release(site, "slurm", login, "the job's first step"));
  return released;
}

}  // namespace

Result<void> begin_slurm_job(const std::string& job_id, uid_t uid, const Environment& slurm) {
  const Config config = read_adapter_settings().config;
  // An earlier run of this job may have missed its epilog.
  if (exists(Ledger().path_of("slurm", slurm_hold_id(job_id, slurm))))
    TRY(release_job(TRY(open_site(config, false)), job_id, slurm, "a missed end"));
  return as_mode_says(config, text("Slurm job {} would have no record", job_id),
                      [&](Site& site) { return admit_job(site, job_id, uid, slurm); });
}

Result<void> end_slurm_job(const std::string& job_id, const Environment& slurm) {
  return release_job(TRY(open_site(read_adapter_settings().config, false)), job_id, slurm, "exit");
}

Result<std::optional<FencedTask>> fence_slurm_task(const SlurmTask& task, const Environment& slurm) {
  std::optional<FencedTask> fenced;
  const Config config = read_adapter_settings().config;
  const std::string if_refused =
      task.is_first ? text("Slurm job {}{} would fail", task.job_id, of_user(config, task)) : "";
  TRY(as_mode_says(config, if_refused, [&](Site& site) -> Result<void> {
    fenced = TRY(admit_task(site, task, slurm));
    return {};
  }));
  return fenced;
}

Result<std::vector<VariableChange>> start_slurm_task(FencedTask& task, const Environment& bound) {
  Node& node = task.site.node;
  const Refs visible = TRY(confirm_admitted(node, task.plan, task.grant.gpus));
  if (visible.empty()) {
    if (auto usable = require_usable(node, task.grant); !usable) task.notice = usable.take_error();
  }
  task.grant.gpus = gpus_of_task(task.step, task.list, task.grant.gpus, visible, bound);
  task.self.environment = bound;
  return job_variables(task.site, as_seen_from(task.self, task.grant), visible, task.fence, task.self);
}

Grant as_seen_from(const Process& process, Grant grant) {
  const std::optional<Job> seen = slurm_scheduler().enclosing_job(process);
  if (grant.job && seen && seen->id == grant.job->id) grant.job = seen;
  return grant;
}

}  // namespace gpufence
