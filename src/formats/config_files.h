// Our settings file by file, with every mistake, for those who must go on in spite of one.
#pragma once

#include "base/json.h"
#include "formats/config.h"
#include "formats/source.h"

namespace gpufence {

struct ConfigFile {
  std::string
      name;  // "config.toml" or "config.d/NAME.toml"; "config.d" stands for a folder that cannot be listed
  // By key, each setting that the file gives. Null for one that a fault may hide.
  Json values = Json::object();
  std::vector<Fault> faults;
  bool is_parsed = true;  // if not, a fault may hide any setting
};

// `path` only names the file in a fault.
ConfigFile parse_config_file(std::string_view content, const std::string& path);

// Those that exist, in the order in which they apply.
std::vector<ConfigFile> read_config_files(const std::string& folder);

// Passes over a null, and over a key or a value that this release does not know.
void apply_settings(const Json& values, Config& config);

}  // namespace gpufence
