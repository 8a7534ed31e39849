#include "schedulers/flux/grant.h"

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "holds/ledger.h"
#include "plan/hand_down.h"
#include "schedulers/recorded.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;

constexpr const char* kMask = "CUDA_VISIBLE_DEVICES";

// A batch script is the first program of an instance of its own, and has only the id of the job around that.
bool is_batch_script(const Environment& environment) {
  return !environment.has("FLUX_JOB_ID");
}

std::optional<Job> job_around(const Process& process) {
  const char* name = is_batch_script(process.environment) ? "FLUX_ENCLOSING_ID" : "FLUX_JOB_ID";
  const std::optional<std::string> id = plain_flux_id(process.environment.get(name).value_or(""));
  return id ? std::optional(flux_scheduler().job(*id)) : std::nullopt;
}

// The job of the outermost instance, of which this one may be a part.
std::string top_job_id(const Environment& environment, const Job& job) {
  const std::string path = environment.get("FLUX_JOB_ID_PATH").value_or("");
  const auto ids = split(path, '/');
  return ids.size() > 1 ? plain_flux_id(ids[1]).value_or(job.id) : job.id;
}

// The outermost instance numbers the GPUs that it can reach, and the instances in its jobs keep those
// numbers. So they count all of the node's where the fence was set for that instance's job: by Flux itself,
// on a unit that is named after the job, or by gpufence.
bool counts_whole_node(const Process& process, const Job& job) {
  const std::string top = top_job_id(process.environment, job);
  const std::optional<Hold> hold = Ledger().find(job.scheduler, top).value_or({});
  return (hold && hold->is_schedulers()) ||
         has_text(process.cgroups.v2.value_or(""), text("-{}.service", top));
}

Result<Refs> gpus_numbered(const Node& node, const Process& process, const Job& job, const Positions& ids) {
  if (counts_whole_node(process, job)) return counting_all(node, ids);
  Result<Refs> within = counting_reachable(node, ids);
  if (within) return within;
  // Flux would not have given a number past the last that it could reach, so a fence has come since.
  return counting_all(node, ids);
}

// With gpu-affinity=per-task or a map, the mask is one task's share.
std::optional<Positions> share_of_task(const Environment& environment, const Positions& ids) {
  if (parse_number<unsigned>(environment.get("FLUX_JOB_SIZE").value_or("")).value_or(1) < 2)
    return std::nullopt;
  Positions share = parse_positions(environment.get(kMask).value_or("")).value_or({});
  const auto is_jobs = [&](SchedulerPosition id) { return contains(ids, id); };
  if (share.empty() || !std::ranges::all_of(share, is_jobs)) return std::nullopt;
  return share;
}

// The job can overwrite its mask, or tell Flux not to set one, so the broker is believed first.
Result<Positions> ask_broker(const Environment& environment, const Job& job) {
  const std::string uri = environment.get("FLUX_URI").value_or("");
  if (!uri.starts_with("local://")) return Error{};
  const auto program = find_program("flux", Environment::current().get("PATH").value_or(""));
  if (!program) return Error{};
  return FluxInstance{*program, uri, is_batch_script(environment)}.gpus_of(job.id);
}

Result<Grant> grant_of(const Node& node, const Process& process, const Job& job) {
  const Environment& environment = process.environment;
  const std::optional<Grant> recorded = TRY(recorded_grant(node, job));
  if (recorded) return *recorded;
  // A fence of ours has renumbered the GPUs once more, so Flux's own numbers no longer tell.
  if (std::optional<Grant> inherited = TRY(read_hand_down(node, environment, job))) {
    return Grant{job, std::move(inherited->gpus), inherited->source};
  }
  Result<Positions> ids = ask_broker(environment, job);
  const std::string source = ids ? text("flux job info {} R", job.id) : kMask;
  if (!ids && !environment.has(kMask)) {
    Error error =
        fail("cannot tell which GPUs {} has: {} is not set, and Flux cannot be asked", describe(job), kMask);
    if (!ids.error().message.empty()) error.hints.push_back(ids.error().message);
    return std::move(error).hint("leave out '-o gpu-affinity=off', or put the flux command in PATH");
  }
  if (!ids) ids = parse_positions(environment.get(kMask).value_or(""));
  if (!ids) return ids.take_error().context(source);
  TaskGrant found = TRY(flux_task_grant(node, process, job, *ids, source));
  return Grant{job, found.task.value_or(found.job.gpus), source};
}

// Any user may start a broker, so only the system instance's counts.
bool runs_here(const Environment& /*environment*/) {
  return exists("/run/flux/local");
}

}  // namespace

Result<TaskGrant> flux_task_grant(const Node& node, const Process& process, const Job& job,
                                  const Positions& ids, const std::string& source) {
  Result<Refs> gpus = gpus_numbered(node, process, job, ids);
  if (!gpus) return gpus.take_error().context(source);
  TaskGrant found{{job, gpus.take(), source}};
  if (const std::optional<Positions> share = share_of_task(process.environment, ids)) {
    found.task.emplace();
    for (const SchedulerPosition id : *share)
      found.task->push_back(found.job.gpus[static_cast<size_t>(std::ranges::find(ids, id) - ids.begin())]);
  }
  return found;
}

const Scheduler& flux_scheduler() {
  static constexpr Scheduler kScheduler{
      .name = "flux",
      .title = "Flux",
      .launcher = "flux-shell",
      .runs_inside_others = true,
      .enclosing_job = job_around,
      .grant = grant_of,
      .jobs_of = [](const Process& process) { return recorded_jobs("flux", process.uid); },
      .runs_here = runs_here};
  return kScheduler;
}

}  // namespace gpufence
