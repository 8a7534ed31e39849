#include "grant/scope.h"

#include "base/text.h"

namespace gpufence {

VariableChange scope_variable(const Node& node, const Grant& grant) {
  const Job job = grant.job.value_or(Job{});
  return {
      kScopeVariable,
      join({host_name(), job.scheduler, job.id, job.step, join(node.addresses_of(grant.gpus), ",")}, "|")};
}

Result<std::optional<Grant>> read_scope(const Node& node, const Environment& environment,
                                        const std::optional<Job>& enclosing) {
  const std::string value = environment.get(kScopeVariable).value_or("");
  const auto fields = split(value, '|');
  if (fields.size() != 5 || fields[0] != host_name()) return std::optional<Grant>();
  const Job job{std::string(fields[1]), std::string(fields[2]), std::string(fields[3])};
  if (enclosing && *enclosing != job) return std::optional<Grant>();

  Grant grant{.source = "the enclosing fence", .from_enclosing_run = true};
  if (!job.scheduler.empty()) grant.job = job;
  for (const std::string_view address : split(fields[4], ',')) {
    if (address.empty()) continue;
    const auto ref = node.at_address(address);
    if (!ref) return fail("the GPU at {}, which this process was given, no longer exists", address);
    grant.gpus.push_back(*ref);
  }
  return std::optional(std::move(grant));
}

}  // namespace gpufence
