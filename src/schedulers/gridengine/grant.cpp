#include "schedulers/gridengine/grant.h"

#include "base/text.h"
#include "plan/mask_grant.h"
#include "schedulers/gridengine/active_job.h"
#include "schedulers/gridengine/cluster.h"
#include "schedulers/gridengine/spooled_job.h"
#include "schedulers/recorded.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace gridengine {
namespace {

std::optional<Job> job_around(const Process& process) {
  // A login gets none of the job's variables.
  for (const std::string& path : process.cgroups.all) {
    for (const std::string_view name : split(path, '/')) {
      const auto id = after_prefix(name, kCgroupPrefix);
      if (id && !id->empty() && id->find_first_not_of("0123456789.") == std::string_view::npos)
        return gridengine_scheduler().job(std::string(*id));
    }
  }
  // Other programs set JOB_ID too, and a login shell has SGE_ROOT.
  const Environment& environment = process.environment;
  const auto job = parse_number<uint32_t>(environment.get("JOB_ID").value_or(""));
  const std::optional<std::string> task = environment.get("SGE_TASK_ID");
  if (!job || (!task && !environment.has("SGE_JOB_SPOOL_DIR") && !environment.has("SGE_ROOT")))
    return std::nullopt;
  const auto index = parse_number<uint32_t>(task.value_or(""));
  return gridengine_scheduler().job(index ? text("{}.{}", *job, *index) : std::to_string(*job));
}

// None where neither the variables nor the daemon's files tell.
Result<std::optional<Share>> find_share(const Environment& environment, const GpuResources& resources) {
  if (std::optional<Share> share = TRY(share_in_variables(environment.entries(), resources))) return share;
  const Result<ActiveJob> job = ActiveJob::read(environment.get("SGE_JOB_SPOOL_DIR").value_or(""));
  const auto requests = job ? read_spooled_job(job->spool(), job->seat()) : job.error();
  if (!requests) return std::optional<Share>();
  return std::optional(TRY(share_of(*requests, resources, job->seat())));
}

// Where only a queue says which jobs are for GPUs, a job that asked for none may still be meant to have some.
bool cluster_ignores_gpus(const GpuResources& resources) {
  const Result<std::string> attributes = ask_qconf({"-sc"});
  return attributes && !counts_gpus(parse_table(*attributes, ""), resources);
}

Result<Grant> grant_of(const Node& node, const Process& process, const Job& job) {
  if (std::optional<Grant> recorded = TRY(recorded_grant(node, job))) return *recorded;
  const GpuResources resources(load_config().value_or({}));
  const std::optional<Share> share = TRY(find_share(process.environment, resources));
  if (share && !share->names.empty())
    return Grant{job, TRY(gpus_named(node, share->names)), "its SGE_HGR_ variable"};
  if (share && share->count == 0 && !cluster_ignores_gpus(resources)) return Grant{job, {}, "its requests"};
  // A site's own prolog or starter says its choice in a mask.
  if (std::optional<Grant> masked = TRY(grant_from_mask(node, process.environment)))
    return Grant{job, std::move(masked->gpus), std::move(masked->source)};
  if (!share) return Grant{job, {}, "its variables, which name no GPU"};
  return fail("nothing on this node says which GPUs {} has", describe(job))
      .hint("this Grid Engine does not choose GPUs, so 'gpufence run' takes free ones")
      .hint("an administrator can have them chosen for every job: see 'gpufence setup gridengine'")
      .with_code(ENODATA);
}

}  // namespace

size_t counted_gpus(const Environment& environment) {
  return find_share(environment, GpuResources(load_config().value_or({})))
      .value_or({})
      .value_or(Share{})
      .count;
}

}  // namespace gridengine

const Scheduler& gridengine_scheduler() {
  static constexpr Scheduler kScheduler{
      .name = "gridengine",
      .title = "Grid Engine",
      .launcher = "sge_shepherd",
      .traces = {"/run/gridengine/execd.pid", "/run/systemd/units/invocation:sgeexecd.service"},
      .enclosing_job = gridengine::job_around,
      .grant = gridengine::grant_of,
      .jobs_of = [](const Process& process) { return recorded_jobs("gridengine", process.uid); },
      .runs_here = gridengine::runs_here};
  return kScheduler;
}

}  // namespace gpufence
