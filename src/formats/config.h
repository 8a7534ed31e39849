// The site's settings: /etc/gpufence/config.toml, then config.d/*.toml in name order. No file is needed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"

namespace gpufence {

inline constexpr const char* kConfigFolder = "/etc/gpufence";

// What the adapters do. The commands always enforce.
enum class Mode { off, report, enforce };

// Which GPUs the guard closes to those who do not hold them.
enum class Guard { off, held, all };

struct Limits {
  std::optional<size_t> gpus_per_user;
  std::optional<int64_t> time_s, idle_s;
  bool operator==(const Limits&) const = default;
};

struct Config {
  Mode mode = Mode::enforce;                    // mode
  Guard guard = Guard::held;                    // guard
  std::vector<std::string> guard_exempt_users;  // guard_exempt_users
  std::string ssh_exempt_group;                 // ssh.exempt_group
  bool container_driver_libraries = false;      // containers.driver_libraries
  Limits limits;                                // limits.gpus_per_user, limits.time and limits.idle
  // Those that a scheduler's folder declares in its settings.inc, by key, where a file gives them.
  std::map<std::string, bool> switches;
  std::map<std::string, std::vector<std::string>> lists;

  bool operator==(const Config&) const = default;
};

// An error names the file, the line and the key. An unknown key is an error, because a misspelt one would
// silently leave its default in force.
Result<Config> load_config(const std::string& folder = kConfigFolder);

}  // namespace gpufence
