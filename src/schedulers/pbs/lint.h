// Rules about the devices section of PBS's cgroups hook.
#pragma once

#include "schedulers/linter.h"

namespace gpufence::lint {

// What `gpufence lint PATH` finds in that configuration of the hook.
Result<std::vector<Finding>> check_pbs_hook_config(const std::string& path);

}  // namespace gpufence::lint
