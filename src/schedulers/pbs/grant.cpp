#include "schedulers/pbs/grant.h"

#include <cctype>

#include "base/files.h"
#include "base/text.h"
#include "holds/ledger.h"
#include "node/gpu_ids.h"
#include "schedulers/pbs/job.h"
#include "schedulers/recorded.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

std::optional<Job> job_around(const Process& process) {
  for (const std::string& path : process.cgroups.all) {
    if (const auto cgroup = pbs_cgroup_around(path)) return pbs_scheduler().job(cgroup->job_id);
  }
  const std::string id = process.environment.get("PBS_JOBID").value_or("");
  // Another scheduler's stand-in for qsub sets PBS_JOBID too.
  if (!is_pbs_job_id(id) || id == process.environment.get("SLURM_JOB_ID")) return std::nullopt;
  return pbs_scheduler().job(id);
}

// Inside a container there may be no pbs.conf, but the job's node file is in aux/ too.
std::optional<std::string> mom_home_of(const Environment& environment) {
  if (auto home = find_pbs_mom_home(environment)) return home;
  const std::optional<std::string> nodes = environment.get("PBS_NODEFILE");
  return nodes ? std::optional(std::string(parent_path(parent_path(*nodes)))) : std::nullopt;
}

Result<Grant> grant_of(const Node& node, const Process& process, const Job& job) {
  if (std::optional<Grant> recorded = TRY(recorded_grant(node, job))) return *recorded;
  if (const auto home = mom_home_of(process.environment)) {
    if (std::optional<Grant> chosen = TRY(stock_hook_grant(node, *home, job.id))) return *chosen;
  }
  // Where the stock hook manages devices, it writes no file for a job without GPUs.
  if (pbs_cgroup_around(process.cgroups.v1.value_or(""))) return Grant{job, {}, "the cgroups hook"};
  return fail("nothing on this node says which GPUs {} has", describe(job))
      .hint("PBS only counts GPUs, unless a hook chooses them")
      .hint(
          "an administrator can turn on the devices section of the cgroups hook, or see 'gpufence setup pbs'")
      .with_code(ENODATA);
}

Result<std::vector<std::string>> jobs_of(const Process& process) {
  return recorded_jobs("pbs", process.uid);
}

bool runs_here(const Environment& environment) {
  return find_pbs_mom_home(environment) && any_process_is_named({"pbs_mom"});
}

}  // namespace

bool is_pbs_job_id(std::string_view id) {
  const auto is_plain = [](char c) {
    return isalnum(static_cast<unsigned char>(c)) != 0 || has_text("._-[]@", {&c, 1});
  };
  return !id.empty() && isdigit(static_cast<unsigned char>(id[0])) != 0 &&
         std::all_of(id.begin(), id.end(), is_plain);
}

std::optional<PbsCgroup> pbs_cgroup_around(std::string_view path) {
  for (; path.size() > 1; path = parent_path(path)) {
    const std::string_view name = base_name(path);
    const std::string_view parent = parent_path(path);
    const bool is_stock =
        parent.ends_with(".service/jobid") || (parent.starts_with("/pbs") && parent.ends_with("/jobs"));
    const std::string_view id = after_prefix(name, kPbsCgroupPrefix).value_or(is_stock ? name : "");
    if (is_pbs_job_id(id)) return PbsCgroup{std::string(id), std::string(path)};
  }
  return std::nullopt;
}

std::optional<std::string> find_pbs_mom_home(const Environment& environment) {
  const PbsConf settings(environment.get("PBS_CONF_FILE"));
  for (const char* name : {"PBS_MOM_HOME", "PBS_HOME"}) {
    if (auto home = environment.get(name)) return home;
    if (auto home = settings.get(name)) return home;
  }
  return std::nullopt;
}

Result<std::optional<Grant>> stock_hook_grant(const Node& node, const std::string& mom_home,
                                              const std::string& job_id) {
  Grant grant{pbs_scheduler().job(job_id), {}, text("{}/aux/{}.env", mom_home, job_id)};
  Result<std::string> content = read_file(grant.source);
  if (!content && content.error().code == ENOENT) return std::optional<Grant>();
  std::string ids(field(TRY(std::move(content)), "CUDA_VISIBLE_DEVICES", '=').value_or(""));
  std::erase_if(ids, [](char c) { return c == '"' || c == '\\'; });
  if (ids.empty()) return std::optional<Grant>();
  for (const std::string_view piece : split(ids, ',')) {
    // Older hooks write the N of /dev/nvidiaN.
    const std::string id(trim(piece));
    Result<GpuRef> ref = find_gpu(node, parse_number<unsigned>(id) ? "/dev/nvidia" + id : id);
    if (!ref) return ref.take_error().context(grant.source);
    if (!contains(grant.gpus, *ref)) grant.gpus.push_back(*ref);
  }
  return std::optional(std::move(grant));
}

Result<Grant> recorded_pbs_grant(const Node& node, const std::string& job_id,
                                 const std::vector<std::string>& addresses) {
  Result<std::vector<GpuRef>> gpus = gpus_at(node, addresses);
  if (!gpus) return gpus.take_error().context("PBS job " + job_id);
  return Grant{pbs_scheduler().job(job_id), gpus.take(), Ledger().path_of("pbs", job_id)};
}

const Scheduler& pbs_scheduler() {
  static constexpr Scheduler kScheduler{.name = "pbs",
                                        .title = "PBS",
                                        .launcher = "pbs_mom",
                                        .traces = {"/run/systemd/units/invocation:pbs.service"},
                                        .enclosing_job = job_around,
                                        .grant = grant_of,
                                        .jobs_of = jobs_of,
                                        .runs_here = runs_here};
  return kScheduler;
}

}  // namespace gpufence
