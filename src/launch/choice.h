// Choosing among the GPUs that a process may have.
#pragma once

#include "fence/usable.h"
#include "schedulers/jobs.h"

namespace gpufence {

// The GPUs that `ids` names, which must be within `limit` if there is one.
Result<Grant> choose_gpus(const Node& node, const std::optional<Grant>& limit, std::string_view ids);

// "TITLE job 1317", or "the enclosing gpufence run".
std::string owner_of(const Grant& grant);

}  // namespace gpufence
