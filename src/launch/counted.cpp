#include "launch/counted.h"

#include "base/text.h"
#include "schedulers/tools.h"

namespace gpufence {

Result<void> CountedJob::require_room_for(size_t wanted) const {
  if (count == 0 || wanted <= count) return {};
  return fail("{} was given {}, and this would take {}", describe(job), counted(count, "GPU"), wanted);
}

std::optional<CountedJob> counted_job(const Process& process, const Error& no_grant) {
  const std::optional<Job> job = no_grant.code == ENODATA ? enclosing_job(process) : std::nullopt;
  if (!job || tools_for(*job).counted_gpus == nullptr) return std::nullopt;
  return CountedJob{*job, tools_for(*job).counted_gpus(process.environment)};
}

}  // namespace gpufence
