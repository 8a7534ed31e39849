// GPUFENCE_SCOPE, a private variable that hands a grant down to a nested gpufence. It names the host and the
// job, because schedulers and mpirun carry a whole environment to other steps, jobs and nodes.
#pragma once

#include "base/result.h"
#include "plan/grant.h"
#include "process/environment.h"

namespace gpufence {

inline constexpr const char* kHandDownVariable = "GPUFENCE_SCOPE";

VariableChange hand_down_variable(const Node& node, const Grant& grant);

// None where the variable is unset or was set for another host, job or step than `enclosing`.
// The variable does not hold the job's title.
Result<std::optional<Grant>> read_hand_down(const Node& node, const Environment& environment,
                                            const std::optional<Job>& enclosing);

// GPUFENCE_FENCE, or empty where it came along from another job or step. A scheduler's daemon starts a
// step outside the fence that asked for it.
std::string stated_fence(const Environment& environment, const std::optional<Job>& enclosing);

}  // namespace gpufence
