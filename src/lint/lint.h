// Checks the configuration files of schedulers and container runtimes for settings that misplace GPUs.
#pragma once

#include "base/result.h"
#include "schedulers/linter.h"

namespace gpufence::lint {

// `paths` are files or folders; with none, this node's own files. Fails only where there is nothing to check.
// The outcome's files are sorted.
Result<Outcome> check(const std::vector<std::string>& paths);

}  // namespace gpufence::lint
