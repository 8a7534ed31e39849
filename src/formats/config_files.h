// Our settings file by file, with every mistake, for those who must go on in spite of one.
#pragma once

#include <map>

#include "formats/config.h"
#include "formats/toml.h"

namespace gpufence {

struct ConfigFile {
  // "config.toml" or "config.d/NAME.toml". "config.d" stands for a folder that cannot be listed.
  std::string name;
  // By key, each setting that the file gives. The value is empty for one that a mistake may hide.
  std::map<std::string, TomlValue> values;
  std::vector<TomlMistake> mistakes;  // on line 0 if the file cannot be read
  bool is_parsed = true;              // if not, a mistake may hide any setting
};

ConfigFile parse_config_file(std::string_view content);

// Those that exist, in the order in which they apply.
std::vector<ConfigFile> read_config_files(const std::string& folder);

// One for each mistake in a file of `folder`.
std::vector<Error> errors_in(const ConfigFile& file, const std::string& folder);

// False, with no change, for a key or a value that this release does not know.
bool apply_setting(std::string_view key, const TomlValue& value, Config& config);

std::vector<std::string> setting_keys();

}  // namespace gpufence
