// The site's settings: /etc/gpufence/config.toml, then config.d/*.toml in name order. No file is needed.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace gpufence {

inline constexpr const char* kConfigFolder = "/etc/gpufence";

// What the adapters do. The commands always enforce.
enum class Mode { off, report, enforce };

struct Config {
  Mode mode = Mode::enforce;                // mode
  bool slurm_allocation_shell = true;       // slurm.allocation_shell
  std::string ssh_exempt_group;             // ssh.exempt_group
  std::vector<std::string> condor_wrapper;  // condor.next_wrapper: a program and its first arguments
  bool container_driver_libraries = false;  // containers.driver_libraries
};

// An error names the file, the line and the key. An unknown key is an error, because a misspelt one would
// silently leave its default in force.
Result<Config> load_config(const std::string& folder = kConfigFolder);

}  // namespace gpufence
