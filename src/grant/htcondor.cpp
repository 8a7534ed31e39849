// An HTCondor job's GPUs, from the variable that the starter sets.
#include "base/files.h"
#include "base/text.h"
#include "grant/scheduler.h"
#include "node/gpu_ids.h"

namespace gpufence {
namespace {

constexpr const char* kAssigned = "_CONDOR_AssignedGPUs";

std::optional<Job> job_around(const Process& process) {
  if (!process.environment.has(kAssigned) && !process.environment.has("_CONDOR_JOB_AD")) return std::nullopt;
  return Job{"htcondor"};
}

Result<Grant> grant_of(const Node& node, const Process& process, const Job& job) {
  Grant grant{job, {}, kAssigned};
  const std::string assigned = process.environment.get(kAssigned).value_or("");
  for (const std::string_view id : split(assigned, ',')) {
    if (trim(id).empty()) continue;
    Result<GpuRef> ref = find_gpu(node, trim(id));
    if (!ref) return ref.take_error().context(kAssigned);
    if (!contains(grant.gpus, *ref)) grant.gpus.push_back(*ref);  // an id repeats when a GPU is shared
  }
  return grant;
}

bool runs_here(const Environment& environment) {
  return (environment.has("CONDOR_CONFIG") || exists("/etc/condor/condor_config")) &&
         any_process_is_named({"condor_startd"});
}

}  // namespace

const Scheduler& htcondor_scheduler() {
  static constexpr Scheduler kScheduler{"htcondor", "HTCondor", job_around, grant_of, nullptr, runs_here};
  return kScheduler;
}

}  // namespace gpufence
