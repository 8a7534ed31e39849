#include "schedulers/slurm/adapter.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <ctime>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/text.h"
#include "fence/descriptors.h"
#include "fence/verify.h"
#include "holds/adapter.h"
#include "launch/choice.h"
#include "node/discover.h"
#include "node/nvml.h"
#include "plan/hand_down.h"
#include "process/process.h"
#include "schedulers/scheduler.h"
#include "schedulers/slurm/cgroups.h"
#include "schedulers/slurm/holds.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;

// The job waits for the prolog, and slurmd drains the node if that takes too long.
constexpr int kPrologNvmlLimitMs = 10'000;
constexpr int kRemovalAttempts = 25;
constexpr useconds_t kRemovalPauseUs = 20'000;

// The running program is slurmstepd, and squeue is installed under the same prefix.
SlurmController controller_for(const Environment& slurm) {
  return SlurmController(slurm_environment(installed_path("bin").value_or(""),
                                           slurm.get("SLURM_CONF").value_or(""),
                                           slurm.get("SLURMD_NODENAME").value_or("")));
}

// The record goes first. A login looks for it again once it has a cgroup, so it cannot slip between the two.
Result<void> release(const std::string& job_id, const std::string& hold_id, Mode mode) {
  Result<void> outcome = Ledger().remove("slurm", hold_id);
  std::vector<CgroupFence> occupied = cgroups_made_for(job_id);
  for (const CgroupFence& cgroup : occupied) {
    if (remove_fence_cgroup(cgroup) || mode != Mode::enforce) continue;
    Result<void> closed = close_all_gpus(read_inventory().value_or({}), cgroup);
    if (!closed && !remove_fence_cgroup(cgroup)) outcome = std::move(closed);
  }
  // The last slurmstepd may still be on its way out.
  for (int attempt = 0; attempt < kRemovalAttempts; ++attempt) {
    std::erase_if(occupied, remove_fence_cgroup);
    if (occupied.empty()) break;
    usleep(kRemovalPauseUs);
  }
  return outcome;
}

// Jobs can share a GPU, and an allocation need have no step, so only the controller knows for certain.
Result<void> release_ended_holders(const Hold& newcomer, const Environment& slurm, Mode mode) {
  std::vector<Hold> suspects = TRY(Ledger().list("slurm")).holds;
  std::erase_if(suspects, [&](const Hold& hold) {
    const auto is_shared = [&](const std::string& gpu) { return contains(newcomer.gpus, gpu); };
    return hold.job == newcomer.job || hold.id != slurm_hold_id(hold.job, slurm) ||
           std::none_of(hold.gpus.begin(), hold.gpus.end(), is_shared) || has_step_daemon(hold.job);
  });
  if (suspects.empty()) return {};
  const std::vector<std::string> present = TRY(controller_for(slurm).all_jobs());
  for (const Hold& hold : suspects) {
    if (contains(present, hold.job)) continue;
    log_line(Severity::warning, text("Slurm job {} ended without its epilog; releasing its GPUs", hold.job));
    TRY(release(hold.job, hold.id, mode));
  }
  return {};
}

Result<void> record_mig_uuids(Node& node, const Refs& gpus, Hold hold) {
  if (std::none_of(gpus.begin(), gpus.end(), [](const GpuRef& ref) { return ref.mig; })) return {};
  TRY(learn_uuids(node, kPrologNvmlLimitMs));
  for (const GpuRef& ref : gpus) hold.uuids.push_back(ref.mig ? node[ref.gpu].mig[*ref.mig].uuid : "");
  return Ledger().write(hold);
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
                            std::optional<Hold> hold) {
  const Refs open = TRY(list.as_constrained(node, gpus));
  if (open == gpus) return gpus;
  log_line(Severity::warning,
           text("by gres.conf a step has {}, but ConstrainDevices left {} open, so it gets those",
                node.describe(gpus), node.describe(open)));
  if (!hold || hold->gpus.size() != open.size()) return open;
  hold->gpus = node.addresses_of(open);
  hold->uuids.clear();
  TRY(Ledger().write(*hold));
  return open;
}

Result<FencedTask> plan_task(const SlurmTask& task, const Environment& slurm, const Config& config) {
  FencedTask planned{.launch = {.config = config, .self = {getpid(), task.uid, {}, TRY(own_cgroups())}},
                     .step = {task.step_id, task.environment}};
  Launch& launch = planned.launch;
  launch.node = TRY(discover_node());
  planned.step.is_shell = config.slurm_allocation_shell && step_has_terminal();
  const std::optional<Hold> hold = TRY(find_slurm_hold(task.job_id, task.uid, slurm));
  planned.list = gpu_list_for(launch.node, controller_for(slurm).environment(), hold);

  std::optional<Refs> recorded;
  if (hold) {
    recall_uuids(launch.node, *hold);
    recorded = TRY(gpus_in_hold(launch.node, *hold));
  }
  StepGpus given = TRY(gpus_of_step(planned.step, planned.list, recorded,
                                    [&] { return controller_for(slurm).gpus_of(task.job_id); }));
  if (planned.list) given.gpus = TRY(defer_to_slurm(launch.node, *planned.list, given.gpus, hold));
  if (given.is_shut_out && task.is_first) {
    planned.notice =
        fail("this shell cannot open the GPUs of Slurm job {}", task.job_id).hint(kConstrainedShellAdvice);
  }
  launch.grant = {slurm_scheduler().job(task.job_id, slurm_step_name(task.step_id)), given.gpus};
  launch.plan = make_plan(launch.node, given.gpus);
  return planned;
}

Result<FenceKind> fence_task(const SlurmTask& task, const Launch& launch) {
  const CgroupPaths& cgroups = launch.self.cgroups;
  // Each v1 rule is passed down to every task's cgroup, which is too slow to repeat for each of a hundred.
  if (!task.is_first && step_cgroup_of(cgroups.v1) && verify_closed(launch.plan)) return FenceKind::cgroup1;
  // slurmstepd goes where the task goes, because it later runs the user's --task-epilog.
  const pid_t parent = getppid();
  const bool brings_daemon = task.is_first && process_name(parent) == "slurmstepd";
  Result<CgroupFence> fence =
      fence_job_member(cgroups, launch.plan, {task.job_id, task.uid, parent, true, brings_daemon});
  if (!fence && can_go_unfenced(launch.node)) return FenceKind::env;
  return TRY(std::move(fence)).kind;
}

Result<void> report_task(const SlurmTask& task, const Environment& slurm, const Config& config) {
  const Launch launch = TRY(plan_task(task, slurm, config)).launch;
  TRY(foresee_job_fence(launch.self.cgroups));
  const std::string subject = text("Slurm step {}.{}", task.job_id, slurm_step_name(task.step_id));
  log_line(Severity::note, report_line(subject, launch.node, launch.grant.gpus, launch.plan));
  return {};
}

}  // namespace

Result<void> begin_slurm_job(const std::string& job_id, uid_t uid, const Environment& slurm) {
  const Mode mode = read_adapter_settings().config.mode;
  Hold hold{.kind = "slurm", .id = slurm_hold_id(job_id, slurm), .uid = uid, .job = job_id};
  hold.from_scheduler = true;
  hold.since = time(nullptr);
  // An earlier run of this job may have missed its epilog.
  if (exists(Ledger().path_of(hold.kind, hold.id))) TRY(release(job_id, hold.id, mode));
  if (mode == Mode::off) return {};

  const std::string positions = slurm.get("SLURM_JOB_GPUS").value_or("");
  if (positions.empty()) return Ledger().write(hold);
  Node node = TRY(discover_node());
  const Environment files = controller_for(slurm).environment();
  SlurmGpuList list = TRY(SlurmGpuList::read(node, files));
  hold.gpus = node.addresses_of(TRY(list.at_each(positions)));
  const Refs displaced = TRY(TRY(gpu_list_for(node, files, {})).at_each(positions));
  for (const GpuRef& ref : displaced) hold.gpus.push_back(node.address_of(ref));
  Result<void> released = release_ended_holders(hold, slurm, mode);
  // Only a fence can move a job out of an earlier one's way.
  if (mode == Mode::enforce) list = TRY(gpu_list_for(node, files, {}));
  const Refs gpus = in_pci_order(TRY(list.at_each(positions)));
  hold.gpus = node.addresses_of(gpus);
  hold.positions = list.positions_of(gpus);
  TRY(Ledger().write(hold));
  TRY(record_mig_uuids(node, gpus, hold));
  return released;
}

Result<void> end_slurm_job(const std::string& job_id, const Environment& slurm) {
  return release(job_id, slurm_hold_id(job_id, slurm), read_adapter_settings().config.mode);
}

Result<std::optional<FencedTask>> fence_slurm_task(const SlurmTask& task, const Environment& slurm) {
  const Config config = read_adapter_settings().config;
  if (config.mode == Mode::report && task.is_first) {
    if (auto reported = without_exceptions([&] { return report_task(task, slurm, config); }); !reported)
      log_error(text("report: Slurm job {} would fail", task.job_id), reported.error());
  }
  if (config.mode != Mode::enforce) return std::optional<FencedTask>();
  FencedTask fenced = TRY(plan_task(task, slurm, config));
  fenced.fence = TRY(fence_task(task, fenced.launch));
  TRY(drop_closed_descriptors(fenced.launch.plan, fenced.fence));
  return std::optional(std::move(fenced));
}

Result<std::vector<VariableChange>> start_slurm_task(FencedTask& task, const Environment& bound) {
  Launch& launch = task.launch;
  TRY(verify_closed(launch.plan));
  mark_reachable(launch.node);
  Refs visible = launch.grant.gpus;
  std::erase_if(visible, [&](const GpuRef& ref) { return !launch.node.reaches(ref); });
  if (visible.empty()) {
    if (auto usable = require_usable(launch.node, launch.grant); !usable) task.notice = usable.take_error();
  }
  launch.grant.gpus = gpus_of_task(task.step, task.list, launch.grant.gpus, visible, bound);
  launch.self.environment = bound;
  return job_member_variables(launch, task.fence, visible);
}

std::vector<VariableChange> job_member_variables(const Launch& launch, FenceKind fence, const Refs& visible) {
  Launch member = launch;
  member.driver_libraries = launch.config.container_driver_libraries;
  std::vector<VariableChange> changes = variables_for(member, visible, fence, IdFormat::index);
  // The scope counts only where it names the step just as a command in there will work it out.
  Grant grant = launch.grant;
  const std::optional<Job> seen = slurm_scheduler().enclosing_job(launch.self);
  if (grant.job && seen && seen->id == grant.job->id) grant.job = seen;
  changes.push_back(grant.job ? scope_variable(launch.node, grant) : VariableChange{kScopeVariable, {}});
  return changes;
}

}  // namespace gpufence
