#include "plan/hand_down.h"

#include "base/text.h"
#include "node/gpu_ids.h"
#include "process/process.h"

namespace gpufence {
namespace {

Job job_in(const std::vector<std::string_view>& fields) {
  return {std::string(fields[1]), std::string(fields[2]), std::string(fields[3])};
}

}  // namespace

VariableChange hand_down_variable(const Node& node, const Grant& grant) {
  const Job job = grant.job.value_or(Job{});
  return {
      kHandDownVariable,
      join({host_name(), job.scheduler, job.id, job.step, join(node.addresses_of(grant.gpus), ",")}, "|")};
}

Result<std::optional<Grant>> read_hand_down(const Node& node, const Environment& environment,
                                            const std::optional<Job>& enclosing) {
  const std::string value = environment.get(kHandDownVariable).value_or("");
  const auto fields = split(value, '|');
  if (fields.size() != 5 || fields[0] != host_name()) return std::optional<Grant>();
  const Job job = job_in(fields);
  if (enclosing && *enclosing != job) return std::optional<Grant>();

  Grant grant{.source = "the enclosing fence", .from_enclosing_run = true};
  if (!job.scheduler.empty()) grant.job = job;
  if (!fields[4].empty()) {
    const auto addresses = split(fields[4], ',');
    Result<std::vector<GpuRef>> gpus = gpus_at(node, {addresses.begin(), addresses.end()});
    if (!gpus) return gpus.take_error().context(grant.source);
    grant.gpus = gpus.take();
  }
  return std::optional(std::move(grant));
}

std::string stated_fence(const Environment& environment, const std::optional<Job>& enclosing) {
  const std::string value = environment.get(kHandDownVariable).value_or("");
  const auto fields = split(value, '|');
  // The host is left out, since a container may have a name of its own.
  if (enclosing && fields.size() == 5 && *enclosing != job_in(fields)) return "";
  return environment.get("GPUFENCE_FENCE").value_or("");
}

}  // namespace gpufence
