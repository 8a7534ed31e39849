// An LSF job's GPUs, from the variables that LSF sets.
#include "base/files.h"
#include "base/text.h"
#include "node/gpu_ids.h"
#include "schedulers/numbering.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;

constexpr const char* kMask = "CUDA_VISIBLE_DEVICES";
constexpr const char* kOriginalMask = "CUDA_VISIBLE_DEVICES_ORIG";

std::optional<Job> job_around(const Process& process) {
  const std::string id = process.environment.get("LSB_JOBID").value_or("");
  if (!parse_number<uint64_t>(id)) return std::nullopt;
  // The elements of an array share their id.
  const auto index = parse_number<uint64_t>(process.environment.get("LSB_JOBINDEX").value_or("")).value_or(0);
  return lsf_scheduler().job(index == 0 ? id : text("{}[{}]", id, index));
}

Result<Refs> read_variable(const Node& node, std::string_view name, std::string_view value) {
  if (value.starts_with("MIG-") || value.starts_with("GPU-")) return parse_gpu_ids(node, value);
  const Positions positions = TRY(parse_positions(value));
  // LSF's own fence renumbers CUDA's mask, and no other variable.
  return name.starts_with(kMask) && name != kOriginalMask ? counting_reachable(node, positions)
                                                          : counting_all_or_minors(node, positions);
}

Result<Grant> grant_of(const Node& node, const Process& process, const Job& job) {
  const Environment& environment = process.environment;
  // bsub copies the submitter's variables, so a job that asks for no GPU can carry another job's masks.
  const std::string request = environment.get("LSB_EFFECTIVE_RSRCREQ").value_or("");
  if (!trim(request).empty() && !has_text(lower(request), "gpu"))
    return Grant{job, {}, "LSB_EFFECTIVE_RSRCREQ"};

  // A number cannot name a MIG instance. A job can have LSF leave out the plain mask, but not its first
  // task's.
  const bool has_instances = environment.get(kMask).value_or("").starts_with("MIG-");
  for (const char* name :
       {has_instances ? kMask : kOriginalMask, kMask, "CUDA_VISIBLE_DEVICES1", "GPU_DEVICE_ORDINAL"}) {
    const std::optional<std::string> value = environment.get(name);
    if (!value) continue;
    Result<Refs> gpus = read_variable(node, name, trim(*value));
    if (!gpus) return gpus.take_error().context(name);
    return Grant{job, gpus.take(), name};
  }
  return Grant{job, {}, "LSF's variables"};
}

bool runs_here(const Environment& environment) {
  return (environment.has("LSF_ENVDIR") || exists("/etc/lsf.conf")) && any_process_is_named({"sbatchd"});
}

}  // namespace

const Scheduler& lsf_scheduler() {
  static constexpr Scheduler kScheduler{.name = "lsf",
                                        .title = "LSF",
                                        .launcher = "sbatchd",
                                        .enclosing_job = job_around,
                                        .grant = grant_of,
                                        .runs_here = runs_here};
  return kScheduler;
}

}  // namespace gpufence
