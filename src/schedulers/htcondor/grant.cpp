#include "schedulers/htcondor/grant.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "node/gpu_ids.h"
#include "schedulers/htcondor/config_files.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;

constexpr std::string_view kAssignedVariable = "_CONDOR_AssignedGPUs";

struct Assignment {
  std::string ids;
  std::string source;
};

// The starter spells the name as the site spelt the resource, and overwrites only that spelling.
Result<std::optional<Assignment>> from_variable(const Environment& environment) {
  std::optional<Assignment> found;
  for (const std::string& entry : environment.entries()) {
    const auto parts = cut(entry, '=');
    if (!parts || !equals_ignoring_case(parts->first, kAssignedVariable)) continue;
    if (found && found->ids != parts->second) {
      return fail("{} and {} name different GPUs", found->source, parts->first)
          .hint("take the one that HTCondor did not set out of the job's environment");
    }
    found = Assignment{std::string(parts->second), std::string(parts->first)};
  }
  return found;
}

Result<Assignment> assignment_in(const Environment& environment) {
  if (std::optional<Assignment> found = TRY(from_variable(environment))) return *found;
  const std::optional<std::string> path = environment.get(kMachineAdVariable);
  if (!path) return Assignment{"", std::string(kAssignedVariable)};
  const Json value = TRY(ClassAd::read(*path)).value("AssignedGPUs");
  if (value.is_null() || string_in(value)) return Assignment{string_in(value).value_or(""), *path};
  return fail("AssignedGPUs in {} is not a string of GPU ids", *path);
}

// Each once: an id repeats when a GPU is shared.
std::vector<std::string> distinct_ids(std::string_view list) {
  std::vector<std::string> ids;
  for (std::string& id : condor_list(list)) {
    const bool means_none =
        contains(std::initializer_list<std::string_view>{"10000", "-1", "none", "nodevfiles"}, lower(id));
    if (!means_none && !contains(ids, id)) ids.push_back(std::move(id));
  }
  return ids;
}

std::optional<size_t> ordinal_in(const std::string& id) {
  for (const char* prefix : {"cuda", "hip", "ocl", ""}) {
    if (const auto ordinal = number_after<size_t>(lower(id), prefix)) return ordinal;
  }
  return std::nullopt;
}

// What condor_gpu_discovery published about `id`, in the nested form or the older flat one.
std::optional<GpuRef> from_properties(const Node& node, const Environment& environment, std::string id) {
  const Result<ClassAd> ad = read_condor_ad(environment, kMachineAdVariable);
  if (!ad) return std::nullopt;
  std::replace(id.begin(), id.end(), '-', '_');
  const Json nested = ad->value("GPUs_" + id);
  for (const std::string property : {"DeviceUuid", "DevicePciBusId"}) {
    const std::string value =
        string_in(member(nested, property)).value_or(string_in(ad->value(id + property)).value_or(""));
    for (const char* prefix : {"", "GPU-"}) {
      if (const Result<GpuRef> ref = find_gpu(node, prefix + value)) return *ref;
    }
  }
  return std::nullopt;
}

// An ordinal counts what the startd could reach. Where the job can reach only as many GPUs as it was given,
// the others have been hidden since, and those that are left are the job's.
Result<GpuRef> by_ordinal(const Node& node, const std::string& id, const std::vector<std::string>& all) {
  const auto is_cuda = [&](const GpuRef& ref) { return node[ref.gpu].runtime == Runtime::cuda; };
  Refs counted_here = node.whole_gpus();
  const bool has_cuda = std::any_of(counted_here.begin(), counted_here.end(), is_cuda);
  const Runtime runtime = has_cuda && !lower(id).starts_with("hip") ? Runtime::cuda : Runtime::rocm;
  std::erase_if(counted_here, [&](const GpuRef& ref) { return node[ref.gpu].runtime != runtime; });
  size_t position = ordinal_in(id).value_or(0);
  const bool is_on_node = position < counted_here.size();
  std::erase_if(counted_here, [&](const GpuRef& ref) { return !node.reaches(ref); });
  if (is_on_node && counted_here.size() == all.size()) {
    position = std::count_if(all.begin(), all.end(),
                             [&](const auto& other) { return ordinal_in(other) < position; });
  }
  if (position < counted_here.size()) return counted_here[position];
  return fail("no GPU here matches '{}': this process can reach {}", id,
              counted(counted_here.size(), "such GPU"))
      .with_code(kNoSuchGpu);
}

Result<GpuRef> gpu_named(const Node& node, const Environment& environment, const std::string& id,
                         const std::vector<std::string>& all) {
  if (ordinal_in(id)) {
    if (const auto ref = from_properties(node, environment, id)) return *ref;
    return by_ordinal(node, id, all);
  }
  Result<GpuRef> ref = find_gpu(node, id);
  if (ref || ref.error().code != kNoSuchGpu) return ref;
  // HTCondor makes up its own UUIDs for AMD's GPUs.
  const auto described = from_properties(node, environment, id);
  return described && node[described->gpu].runtime == Runtime::rocm ? *described : ref;
}

// The id is in the job ad alone. The scratch folder tells jobs apart without reading that: up to 25.3 it is
// named dir_PID. Since then it is named alike for all, and in a container even its path can be the same.
Job job_in(const Environment& environment) {
  const std::string scratch = environment.get("_CONDOR_SCRATCH_DIR").value_or("");
  const std::string_view name = base_name(scratch);
  if (name.starts_with("dir_")) return htcondor_scheduler().job("", std::string(name));
  const std::string ids = from_variable(environment).value_or({}).value_or(Assignment{}).ids;
  return htcondor_scheduler().job("", text("{:016x}", stable_hash(text("{} {}", scratch, ids))));
}

std::optional<Job> job_around(const Process& process) {
  const Environment& environment = process.environment;
  const bool has_ad = environment.has(kJobAdVariable) || environment.has(kMachineAdVariable);
  if (!has_ad && !from_variable(environment).value_or(Assignment{})) return std::nullopt;
  return job_in(environment);
}

bool runs_here(const Environment& environment) {
  return (environment.has("CONDOR_CONFIG") || find_condor_config()) &&
         any_process_is_named({"condor_startd"});
}

}  // namespace

Result<ClassAd> read_condor_ad(const Environment& environment, const char* variable) {
  const std::optional<std::string> path = environment.get(variable);
  if (!path) return fail("this process is in no HTCondor job: {} is not set", variable);
  return ClassAd::read(*path);
}

Result<Grant> condor_grant(const Node& node, const Environment& environment) {
  const Assignment assignment = TRY(assignment_in(environment));
  Grant grant{job_in(environment), {}, assignment.source};
  const std::vector<std::string> ids = distinct_ids(assignment.ids);
  for (const std::string& id : ids) {
    Result<GpuRef> ref = gpu_named(node, environment, id, ids);
    if (!ref) return ref.take_error().context(assignment.source);
    if (!contains(grant.gpus, *ref)) grant.gpus.push_back(*ref);
  }
  return grant;
}

std::string condor_job_id(const Environment& environment) {
  const ClassAd ad = read_condor_ad(environment, kJobAdVariable).value_or({});
  const auto cluster = integer_in(ad.value("ClusterId"));
  return cluster ? text("{}.{}", *cluster, integer_in(ad.value("ProcId")).value_or(0)) : "";
}

const Scheduler& htcondor_scheduler() {
  static constexpr Scheduler kScheduler{
      .name = "htcondor",
      .title = "HTCondor",
      .launcher = "condor_starter",
      .traces = {"/var/log/condor/.startd_address"},
      .runs_inside_others = true,  // as a glide-in
      .enclosing_job = job_around,
      .grant = [](const Node& node, const Process& process,
                  const Job&) { return condor_grant(node, process.environment); },
      .runs_here = runs_here,
      .look_up_id = condor_job_id};
  return kScheduler;
}

}  // namespace gpufence
