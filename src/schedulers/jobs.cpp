#include "schedulers/jobs.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "holds/ledger.h"
#include "plan/hand_down.h"
#include "process/proc_files.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

using MaybeGrant = std::optional<Grant>;

// Under hidepid the daemon cannot be seen, but its traces and the ledger can.
bool runs_here(const Scheduler& scheduler, const Environment& environment) {
  if (scheduler.runs_here(environment)) return true;
  if (exists("/proc/1/stat")) return false;
  const auto is_there = [](const char* path) {
    struct stat status {};
    return path != nullptr && lstat(path, &status) == 0;
  };
  if (std::any_of(scheduler.traces.begin(), scheduler.traces.end(), is_there)) return true;
  const std::vector<Hold> holds = Ledger().list(std::string(scheduler.name)).value_or({}).holds;
  return std::any_of(holds.begin(), holds.end(), [](const Hold& hold) { return hold.is_schedulers(); });
}

// The innermost first.
std::vector<Job> enclosing_jobs(const Process& process) {
  std::vector<Job> jobs;
  for (const Scheduler* scheduler : schedulers()) {
    std::optional<Job> job = scheduler->enclosing_job(process);
    if (!job) continue;
    // A fork keeps its ancestor's daemon and variables. It comes later in the table, and knows its own jobs.
    std::erase_if(jobs, [&](const Job& other) {
      return find_scheduler(other.scheduler)->launcher == scheduler->launcher;
    });
    jobs.push_back(std::move(*job));
  }
  if (jobs.size() < 2) return jobs;
  const std::string_view nearest = nearest_launcher(process.pid).value_or(Launcher{}).scheduler;
  std::stable_partition(jobs.begin(), jobs.end(), [&](const Job& job) { return job.scheduler == nearest; });
  return jobs;
}

// When one scheduler runs inside another's job, the innermost wins, within the outer grant.
Result<MaybeGrant> enclosing_grant(const Node& node, const Process& process, const std::vector<Job>& jobs) {
  MaybeGrant grant;
  for (const Job& job : jobs) {
    Result<Grant> found = find_scheduler(job.scheduler)->grant(node, process, job);
    if (!grant) {
      grant = TRY(std::move(found));
    } else if (found || found.error().code != ENODATA) {
      const std::vector<GpuRef> within = common_gpus(grant->gpus, TRY(std::move(found)).gpus);
      if (within.empty() && !grant->gpus.empty()) {
        return fail("{} was given {}, which is not part of {} around it", describe(*grant->job),
                    node.describe(grant->gpus), describe(job))
            .hint("have the inner scheduler offer only the outer job's GPUs: start it under 'gpufence run'");
      }
      grant->gpus = within;
    }
  }
  return grant;
}

// A scheduler's own commands take "1317" for "1317.server".
bool is_called(const Job& job, const std::string& id) {
  return job.id == id || job.id.starts_with(id + ".");
}

std::string ids_of(const std::vector<Job>& jobs) {
  std::vector<std::string> ids;
  ids.reserve(jobs.size());
  for (const Job& job : jobs) ids.push_back(job.id);
  return join(ids, ", ");
}

// For a login that is in no job, or that names one.
Result<MaybeGrant> search_for_grant(const Node& node, const Process& process,
                                    const std::optional<std::string>& job_id) {
  const std::vector<Job> own = TRY(jobs_on_node(process));
  if (!job_id && own.size() > 1) {
    const std::string kind = own[0].scheduler == own.back().scheduler ? text("{} ", own[0].title) : "";
    return fail("you have {} {}jobs on this node: {}", own.size(), kind, ids_of(own))
        .hint("choose one with --job ID");
  }
  for (const Job& job : own) {
    if (!job_id || is_called(job, *job_id))
      return MaybeGrant(TRY(find_scheduler(job.scheduler)->grant(node, process, job)));
  }
  if (!job_id) return MaybeGrant();
  Error error = fail("you have no running job {} on this node", *job_id);
  if (own.empty()) return error;
  return std::move(error).hint("your jobs here: " + ids_of(own));
}

}  // namespace

Job job_named(std::string_view scheduler, std::string id, std::string step) {
  const Scheduler* known = find_scheduler(scheduler);
  return {std::string(scheduler), std::move(id), std::move(step),
          std::string(known != nullptr ? known->title : "")};
}

bool ends_with_job(const Job& job) {
  const Scheduler* scheduler = find_scheduler(job.scheduler);
  return scheduler == nullptr || !scheduler->has_steps || !job.step.empty();
}

std::optional<Job> enclosing_job(const Process& process) {
  std::vector<Job> jobs = enclosing_jobs(process);
  return jobs.empty() ? std::nullopt : std::optional(std::move(jobs.front()));
}

std::optional<Launcher> nearest_launcher(pid_t pid) {
  constexpr int kMostAncestors = 256;
  for (int step = 0; step < kMostAncestors && pid > 1; ++step) {
    const std::optional<ProcStatus> status = proc_status(pid);
    if (!status) break;
    for (const Scheduler* scheduler : schedulers()) {
      if (status->name == scheduler->launcher) return Launcher{scheduler->name, status->uid};
    }
    pid = status->parent;
  }
  return std::nullopt;
}

Job with_id(Job job, const Process& process) {
  const Scheduler* scheduler = find_scheduler(job.scheduler);
  if (job.id.empty() && scheduler != nullptr && scheduler->look_up_id != nullptr) {
    job.id = scheduler->look_up_id(process.environment);
  }
  return job;
}

Result<std::vector<Job>> jobs_on_node(const Process& process) {
  std::vector<Job> jobs;
  for (const Scheduler* scheduler : schedulers()) {
    if (scheduler->jobs_of == nullptr || !runs_here(*scheduler, process.environment)) continue;
    const std::vector<std::string> ids = TRY(scheduler->jobs_of(process));
    for (const std::string& id : ids) jobs.push_back(scheduler->job(id));
  }
  return jobs;
}

Result<MaybeGrant> find_job_grant(const Node& node, const Process& process,
                                  const std::optional<std::string>& job_id) {
  const std::vector<Job> jobs = enclosing_jobs(process);
  if (!jobs.empty() && (!job_id || is_called(with_id(jobs.front(), process), *job_id))) {
    return enclosing_grant(node, process, jobs);
  }
  if (!job_id && process.uid == 0) return MaybeGrant();  // root may work beside the jobs
  return search_for_grant(node, process, job_id);
}

Result<MaybeGrant> inherited_grant(const Node& node, const Environment& environment,
                                   const std::optional<Job>& enclosing) {
  MaybeGrant grant = TRY(read_hand_down(node, environment, enclosing));
  if (grant && grant->job) grant->job = job_named(grant->job->scheduler, grant->job->id, grant->job->step);
  return grant;
}

Result<MaybeGrant> find_grant(const Node& node, const Process& process,
                              const std::optional<std::string>& job_id) {
  MaybeGrant inherited = TRY(inherited_grant(node, process.environment, enclosing_job(process)));
  if (inherited && (!job_id || (inherited->job && is_called(with_id(*inherited->job, process), *job_id))))
    return inherited;
  return find_job_grant(node, process, job_id);
}

std::optional<std::string> running_scheduler(const Environment& environment) {
  for (const Scheduler* scheduler : schedulers()) {
    if (runs_here(*scheduler, environment)) return std::string(scheduler->title);
  }
  return std::nullopt;
}

}  // namespace gpufence
