// Checks the configuration files of schedulers and container runtimes for settings that misplace GPUs.
#pragma once

#include <string>
#include <vector>

#include "base/finding.h"
#include "base/result.h"

namespace gpufence::lint {

struct Outcome {
  std::vector<Finding> findings;   // by file and line
  std::vector<std::string> files;  // that were read, sorted
};

// `paths` are files or folders; with none, this node's own files. Fails only where there is nothing to check.
Result<Outcome> check(const std::vector<std::string>& paths);

}  // namespace gpufence::lint
