// Slurm's plugstack.conf: the SPANK plugins that it loads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"

namespace gpufence {

struct SpankPlugin {
  Place place;
  std::string name;  // without its folder: "spank_gpufence.so"
  bool required = false;
  std::string path;  // as written
};

struct Plugstack {
  std::vector<SpankPlugin> plugins;
  std::optional<Fault> fault;
};

// Follows includes, which may be patterns. Like Slurm, it passes over an absent file and a malformed line.
Plugstack read_plugstack(const std::string& path, Sources& sources);

}  // namespace gpufence
