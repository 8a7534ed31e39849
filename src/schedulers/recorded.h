// What root's hooks have recorded of a scheduler's jobs, where a hold's id is the job's. Anyone may ask.
#pragma once

#include <sys/types.h>

#include "base/result.h"
#include "plan/grant.h"

namespace gpufence {

// None where no hook has recorded the job.
Result<std::optional<Grant>> recorded_grant(const Node& node, const Job& job);

// The ids of the user's jobs.
Result<std::vector<std::string>> recorded_jobs(std::string_view scheduler, uid_t uid);

}  // namespace gpufence
