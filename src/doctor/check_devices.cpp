// What the kernel lets the process open, against what it was given.
#include "base/quote.h"
#include "base/text.h"
#include "doctor/advisers.h"
#include "doctor/checks.h"
#include "schedulers/tools.h"

namespace gpufence::doctor {
namespace {

using Refs = std::vector<GpuRef>;

constexpr const char* kRun = "gpufence run -- COMMAND";

std::string first_few(std::vector<std::string> paths) {
  constexpr size_t kShown = 4;
  const size_t count = paths.size();
  paths.resize(std::min(count, kShown));
  return join(paths, ", ") + (count > kShown ? text(" and {} more", count - kShown) : "");
}

std::vector<Remedy> ways_to_fence(const Case& seen) {
  std::vector<Remedy> remedies{{Actor::user, "start the command in a fence", kRun}};
  if (!seen.container.empty() && seen.container != "apptainer")
    remedies[0].what += "; for a container, put 'gpufence container' before 'docker run' or 'podman run'";
  if (!seen.job) return remedies;
  const Tools& tools = tools_for(*seen.job);
  if (const char* target = (is_login_step(*seen.job) ? tools.login_setup : tools.setup).name) {
    remedies.push_back({Actor::administrator, "fence every job, with the lines that this prints",
                        text("gpufence setup {}", target)});
  }
  return remedies;
}

// How many tasks of its step, or ranks of its program, share this node.
size_t local_tasks(const Case& seen) {
  size_t tasks = step_share(seen.process.environment).tasks_here;
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "LOCAL_WORLD_SIZE"})
    tasks = std::max(tasks, parse_number<size_t>(seen.variable(name).value_or("")).value_or(0));
  return tasks;
}

size_t count_reachable(const Case& seen, const Refs& refs) {
  return std::count_if(refs.begin(), refs.end(), [&](const GpuRef& ref) { return seen.node.reaches(ref); });
}

}  // namespace

Outcome not_enforced(const Case& seen) {
  if (!seen.job && !seen.granted_by_gpufence) return {};
  Refs open;
  std::vector<std::string> paths;
  for (const GpuRef& gpu : seen.node.whole_gpus()) {
    // Of a GPU that it has a share in, only the other instances are foreign.
    const Refs whole = seen.foreign_among({gpu});
    for (const GpuRef& ref : whole.empty() ? seen.foreign_among(seen.node.smallest_parts({gpu})) : whole) {
      const std::vector<DeviceNode> nodes = seen.node.nodes_of(ref);
      if (!seen.node.reaches(ref) || nodes.empty()) continue;
      open.push_back(ref);
      paths.push_back((ref.mig ? nodes.back() : nodes.front()).path);
    }
  }
  if (open.empty()) return {};
  return Diagnosis{Severity::warning,
                   text("{} can open {} that it was not given", seen.subject(), counted(open.size(), "GPU")),
                   text("it has {}, and can also open {}", seen.names(seen.owned), first_few(paths)),
                   "only variables keep it from them, and EGL, Vulkan and nvidia-smi ignore those",
                   ways_to_fence(seen)};
}

Outcome graphics_open(const Case& seen) {
  std::vector<std::string> paths;
  size_t gpus = 0;
  for (const GpuRef& ref : seen.node.whole_gpus()) {
    const std::vector<DeviceNode>& nodes = seen.node[ref.gpu].nodes;
    if (nodes.empty() || !common_gpus({ref}, seen.owned).empty()) continue;
    if (!common_gpus({ref}, seen.recorded).empty()) continue;  // another task's, which the scheduler closes
    if (seen.guarded_gpu(ref) != nullptr) continue;
    const Verdict compute = seen.verdict(nodes.front().path);
    // Where nothing was granted, an absent node may only be waiting for its first use.
    if (compute != Verdict::denied_by_cgroup && (compute != Verdict::absent || !seen.grant)) continue;
    const size_t before = paths.size();
    for (const DeviceNode& device : nodes) {
      if (seen.verdict(device.path) == Verdict::open) paths.push_back(device.path);
    }
    if (paths.size() > before) ++gpus;
  }
  if (paths.empty()) return {};
  Diagnosis found{Severity::warning,
                  text("the graphics nodes of {} that it was not given are open", counted(gpus, "GPU")),
                  text("their compute nodes are closed, but it can open {}", first_few(paths)),
                  "the fence leaves out /dev/dri, through which programs render and decode video",
                  ways_to_fence(seen)};
  if (const auto remedy = adviser_for(seen.job).close_graphics_nodes)
    found.remedies.insert(found.remedies.begin() + 1, remedy());
  return found;
}

Outcome job_without_gpu(const Case& seen) {
  if (!seen.is_rays || !seen.is_in_job_without_gpu() || seen.node.gpus.empty()) return {};
  // A head that only coordinates needs none, and gpufence gives it an empty mask.
  return Diagnosis{
      seen.granted_by_gpufence ? Severity::note : Severity::warning,
      text("Ray was started in {}, which has no GPU", seen.subject()),
      text("{} names none", seen.grant->source),
      "Ray's workers inherit their GPUs and their container from 'ray start', not from the script",
      {ask_for_gpu(seen),
       {Actor::user, "let gpufence start Ray, in a job that has GPUs", "gpufence ray -- COMMAND"}}};
}

Outcome loop_denied(const Case& seen) {
  if (seen.loop_denial.empty() || seen.container == "apptainer") return {};
  std::string allow = "allow them";
  for (const Adviser* adviser : advisers()) {
    if (!adviser->where_to_allow_devices.empty()) allow += text("; {}", adviser->where_to_allow_devices);
  }
  return Diagnosis{Severity::warning,
                   "loop devices are denied, so SIF images cannot be mounted",
                   seen.loop_denial,
                   "the device cgroup closes more than other jobs' GPUs",
                   {{Actor::administrator, allow, R"("b 7:* rwm", "c 10:237 rwm")"},
                    {Actor::user, "run the image without a loop device",
                     "apptainer exec --userns --unsquash IMAGE COMMAND"}}};
}

Outcome outside_job(const Case& seen) {
  if (seen.jobs_outside_of.empty()) return {};
  std::vector<std::string> jobs;
  jobs.reserve(seen.jobs_outside_of.size());
  for (const Job& job : seen.jobs_outside_of) jobs.push_back(describe(job));
  const Job& job = seen.jobs_outside_of.back();
  const CgroupPaths& cgroups = seen.process.cgroups;
  const bool is_fenced = seen.granted_by_gpufence && seen.knows_reach && !not_enforced(seen);
  Diagnosis found{
      is_fenced ? Severity::note : Severity::warning,
      text("this process runs outside its owner's {}", join(jobs, " and ")),
      text("its cgroup is {}", cgroups.v1.value_or(cgroups.v2.value_or("unknown"))),
      "an ssh login or a container daemon started it, so the job's fence, limits and end pass it by",
      {{Actor::user, "give it the job's GPUs and no others",
        text("gpufence run --job {} -- COMMAND", shell_word(job.id))}}};
  if (const auto start_inside = adviser_for(job).start_inside) {
    if (is_fenced) found.remedies.clear();
    found.remedies.insert(found.remedies.begin(), start_inside(job));
  }
  if (const char* target = tools_for(job).login_setup.name)
    found.remedies.push_back(
        {Actor::administrator, "adopt ssh logins into their jobs", text("gpufence setup {}", target)});
  return found;
}

Outcome fence_escapable(const Case& seen) {
  const auto is_denied = [](const auto& entry) { return entry.second == Verdict::denied_by_cgroup; };
  // Nobody leaves the guard, which gives the same error.
  const bool by_cgroup = (seen.has_own_grant() || seen.guarded.empty()) &&
                         std::any_of(seen.verdicts.begin(), seen.verdicts.end(), is_denied);
  if (by_cgroup && !seen.writable_cgroup.empty()) {
    return Diagnosis{
        Severity::note,
        "the process can leave its fence",
        text("its owner may write cgroup.procs of {}, which is above the fence", seen.writable_cgroup),
        "that cgroup is delegated to the user, as everything under systemd --user is",
        {{Actor::user,
          "start it from a login's or a job's own cgroup, or fence it in a way that "
          "follows it",
          "gpufence run --fence namespace -- COMMAND"}}};
  }
  const bool is_fenced = by_cgroup || seen.variable("GPUFENCE_FENCE") == "namespace" ||
                         seen.variable("GPUFENCE_FENCE") == "landlock";
  if (!is_fenced || seen.user_manager.empty()) return {};
  return Diagnosis{Severity::note,
                   "the process can have commands started outside its fence",
                   text("systemd --user listens at {}", seen.user_manager),
                   "systemd-run --user, rootless Podman and tmux ask that manager, which is not fenced",
                   {{Actor::administrator, "where users need no manager, stop it and mask user@.service",
                     text("systemctl mask --now user@{}.service", seen.process.uid)}}};
}

Outcome peer_gpu_hidden(const Case& seen) {
  const size_t tasks = local_tasks(seen);
  const Refs parts = seen.node.smallest_parts(seen.owned);
  const size_t open = count_reachable(seen, parts);
  const size_t all = std::max(parts.size(), step_share(seen.process.environment).gpus_here);
  // MIG instances have no peer-to-peer to lose.
  if (!seen.job || tasks < 2 || open == 0 || open >= all || parts.front().mig) return {};
  Diagnosis found{
      Severity::note,
      "the tasks of this job cannot open each other's GPUs",
      text("{} share this node, and this one can open {} of the job's {}", counted(tasks, "task"), open,
           counted(all, "GPU")),
      "each task has a fence of its own, in which NCCL peer-to-peer and CUDA IPC fail",
      {{Actor::user, "put one fence around the launcher, and let each task pick by its local rank",
        "gpufence run -- LAUNCHER COMMAND"}}};
  if (const auto remedy = adviser_for(seen.job).share_gpus_among) found.remedies = {remedy(tasks, all)};
  return found;
}

}  // namespace gpufence::doctor
