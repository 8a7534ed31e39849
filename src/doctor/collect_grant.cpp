// Which GPUs a process is meant to use, which it may reach, and whether it is inside its job.
#include "base/files.h"
#include "base/text.h"
#include "doctor/advisers.h"
#include "doctor/collect.h"
#include "launch/launch.h"
#include "launch/left_over.h"
#include "node/gpu_ids.h"
#include "node/nvml.h"
#include "plan/hand_down.h"
#include "schedulers/scheduler.h"

namespace gpufence::doctor {
namespace {

using Refs = std::vector<GpuRef>;

bool covers(const Node& node, const Refs& whole, const Refs& part) {
  const Refs parts = node.smallest_parts(part);
  return common_gpus(parts, whole) == parts;
}

// Only NVML knows an instance's UUID, and it would open the GPU. A fence's variables pair them up too.
void learn_instance_uuids(Node& node, const Refs& given, std::string_view names) {
  const auto ids = split(names, ',');
  for (size_t i = 0; i < given.size() && ids.size() == given.size(); ++i) {
    const auto& [gpu, instance] = given[i];
    if (instance && ids[i].starts_with("MIG-") && !has_text(ids[i], "/"))
      node.gpus[value_of(gpu)].mig[*instance].uuid = ids[i];
  }
}

// A container with a host name of its own keeps only the public variable.
std::optional<Grant> given_by_gpufence(Facts& facts) {
  facts.left_over = left_over_variables(facts.node, facts.process);
  if (!facts.left_over.empty()) return std::nullopt;
  const std::optional<std::string> names = facts.variable("GPUFENCE_GPUS");
  Result<std::optional<Grant>> inherited = inherited_grant(facts.node, facts.process.environment, facts.job);
  if (!inherited) facts.lost_gpu = inherited.error().message;
  if (inherited && *inherited) {
    learn_instance_uuids(facts.node, (*inherited)->gpus, names.value_or(""));
    return inherited.take();
  }
  if (!names || (facts.job && facts.container.empty()))
    return std::nullopt;  // inherited from the shell that submitted the job
  Result<Refs> gpus = parse_gpu_ids(facts.node, names->empty() ? "none" : *names);
  return gpus ? std::optional(Grant{facts.job, gpus.take(), "GPUFENCE_GPUS"}) : std::nullopt;
}

// A scheduler's variable may name a single task's GPU, and the job's others are no trespass. Finding those
// can take a request to the scheduler, so it is done only where it matters.
Refs whole_job(const Facts& facts, const Refs& step) {
  std::vector<std::string> entries = facts.process.environment.entries();
  size_t dropped = 0;
  for (const Adviser* adviser : advisers()) {
    if (adviser->task_gpus_variable.empty()) continue;
    const std::string start = text("{}=", adviser->task_gpus_variable);
    dropped += std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(start); });
  }
  if (dropped == 0 || covers(facts.node, step, reachable_gpus(facts.node))) return step;
  Process login = facts.process;
  login.environment = Environment(std::move(entries));
  const std::optional<Grant> job = find_job_grant(facts.node, login, std::nullopt).value_or(std::nullopt);
  return job && covers(facts.node, job->gpus, step) ? job->gpus : step;
}

// The tasks of a step share one fence, so with no word on the job, more open GPUs prove nothing.
Refs owned_without_the_job(Facts& facts, const Refs& given) {
  Refs open = reachable_gpus(facts.node);
  const Scheduler* scheduler = facts.job ? find_scheduler(facts.job->scheduler) : nullptr;
  if (scheduler == nullptr || !scheduler->has_steps || facts.variable("GPUFENCE_FENCE") == "env" ||
      covers(facts.node, given, open)) {
    return given;
  }
  facts.unchecked.emplace_back("whether the other open GPUs are its job's: the scheduler cannot be asked");
  return open;
}

// Its variables name a job, while others of that job are in the job's cgroup and it is not. From inside a
// cgroup namespace, the paths of others start with "/..", and its own tells nothing.
bool has_left_its_job(const Process& process, const Job& job) {
  const auto& own = process.cgroups.all;
  if (!ends_with_job(job)) return false;  // an allocation's own shell was never inside
  if (std::any_of(own.begin(), own.end(), is_in_a_schedulers_tree) ||
      enclosing_job({.cgroups = process.cgroups}))
    return false;
  for (const pid_t pid : list_processes().value_or({})) {
    const std::string cgroups = read_file(text("/proc/{}/cgroup", pid)).value_or("");
    const std::optional<Job> other = enclosing_job({.cgroups = parse_cgroup_paths(cgroups)});
    if (other && other->scheduler == job.scheduler && other->id == job.id && !has_text(cgroups, ":/.."))
      return true;
  }
  return false;
}

}  // namespace

void collect_grant(Facts& facts) {
  facts.job = enclosing_job(facts.process);
  if (const auto recorded_gpus = adviser_for(facts.job).recorded_gpus; recorded_gpus != nullptr && facts.job)
    facts.recorded = recorded_gpus(facts.node, *facts.job, facts.process);
  const std::optional<Grant> given = given_by_gpufence(facts);
  Result<std::optional<Grant>> found = find_job_grant(facts.node, facts.process, std::nullopt);
  if (found && *found) {
    facts.grant = *found;
    facts.owned = whole_job(facts, (*found)->gpus);
  }
  if (facts.job && has_left_its_job(facts.process, *facts.job)) facts.jobs_outside_of = {*facts.job};
  if (!facts.job && facts.grant && facts.grant->job) facts.jobs_outside_of = {*facts.grant->job};
  if (!facts.job && !found) facts.jobs_outside_of = jobs_on_node(facts.process).value_or({});
  if (facts.job) facts.job = with_id(*facts.job, facts.process);

  // A process can narrow its grant on its own word, but not widen it.
  if (given && (!facts.grant || covers(facts.node, facts.owned, given->gpus))) {
    if (!facts.grant) facts.owned = owned_without_the_job(facts, given->gpus);
    facts.grant = given;
    facts.granted_by_gpufence = true;
  }
  if (found && !facts.grant && !facts.job && facts.container == "other" && !facts.node.gpus.empty()) {
    facts.unchecked.emplace_back(
        "which GPUs it was given: its container has no job's variables; 'gpufence container' passes them on");
  }
  if (found || facts.grant || facts.jobs_outside_of.size() > 1) return;
  if (facts.job && found.error().code == kNoSuchGpu && !lacks_uuids(facts.node)) {
    facts.lost_gpu = found.error().message;
  } else {
    facts.unchecked.push_back("which GPUs it was given: " + found.error().message);
  }
}

}  // namespace gpufence::doctor
