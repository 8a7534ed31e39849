#include "grant/grant.h"

#include <array>

#include "base/text.h"
#include "grant/scheduler.h"
#include "grant/scope.h"

namespace gpufence {
namespace {

// Innermost first: a glide-in runs HTCondor inside another scheduler's job.
constexpr std::array kSchedulers{htcondor_scheduler, slurm_scheduler};

using MaybeGrant = std::optional<Grant>;

// When one scheduler runs inside another's job, the innermost wins, within the outer grant.
Result<MaybeGrant> enclosing_grant(const Node& node, const Process& process) {
  MaybeGrant grant;
  for (const auto definition : kSchedulers) {
    const Scheduler& scheduler = definition();
    const std::optional<Job> job = scheduler.enclosing_job(process);
    if (!job) continue;
    Grant found = TRY(scheduler.grant(node, process, *job));
    if (grant) {
      grant->gpus = common_gpus(grant->gpus, found.gpus);
    } else {
      grant = std::move(found);
    }
  }
  return grant;
}

Error no_such_job(const std::string& job_id, const std::vector<std::string>& own) {
  Error error = fail("you have no running job {} on this node", job_id);
  if (own.empty()) return error;
  return std::move(error).hint("your jobs here: " + join(own, ", "));
}

// For a login that is in no job, or that names one.
Result<MaybeGrant> search_for_grant(const Node& node, const Process& process,
                                    const std::optional<std::string>& job_id) {
  std::vector<std::string> all;
  for (const auto definition : kSchedulers) {
    const Scheduler& scheduler = definition();
    if (scheduler.jobs_of == nullptr || !scheduler.runs_here(process.environment)) continue;
    const std::vector<std::string> ids = TRY(scheduler.jobs_of(process));
    all.insert(all.end(), ids.begin(), ids.end());
    if (job_id ? !contains(ids, *job_id) : ids.empty()) continue;
    if (!job_id && ids.size() > 1) {
      return fail("you have {} {} jobs on this node: {}", ids.size(), scheduler.title, join(ids, ", "))
          .hint("choose one with --job ID");
    }
    return MaybeGrant(
        TRY(scheduler.grant(node, process, {std::string(scheduler.name), job_id.value_or(ids[0])})));
  }
  if (job_id) return no_such_job(*job_id, all);
  return MaybeGrant();
}

}  // namespace

std::string describe(const Job& job) {
  for (const auto definition : kSchedulers) {
    if (definition().name != job.scheduler) continue;
    return job.id.empty() ? text("this {} job", definition().title)
                          : text("{} job {}", definition().title, job.id);
  }
  return text("job {}", job.id);
}

std::optional<Job> enclosing_job(const Process& process) {
  for (const auto definition : kSchedulers) {
    if (auto job = definition().enclosing_job(process)) return job;
  }
  return std::nullopt;
}

Result<MaybeGrant> find_job_grant(const Node& node, const Process& process,
                                  const std::optional<std::string>& job_id) {
  const std::optional<Job> job = enclosing_job(process);
  if (job && job_id.value_or(job->id) == job->id) return enclosing_grant(node, process);
  if (!job_id && process.uid == 0) return MaybeGrant();  // root may work beside the jobs
  return search_for_grant(node, process, job_id);
}

Result<MaybeGrant> find_grant(const Node& node, const Process& process,
                              const std::optional<std::string>& job_id) {
  MaybeGrant inherited = TRY(read_scope(node, process.environment, enclosing_job(process)));
  if (inherited && (!job_id || (inherited->job && inherited->job->id == *job_id))) return inherited;
  return find_job_grant(node, process, job_id);
}

std::optional<std::string> running_scheduler(const Environment& environment) {
  for (const auto definition : kSchedulers) {
    if (definition().runs_here(environment)) return std::string(definition().title);
  }
  return std::nullopt;
}

}  // namespace gpufence
