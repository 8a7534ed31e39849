// A TOML document as a flat list of settings. toml++ reads it, in toml.cpp alone, because that header is slow
// to compile.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "formats/source.h"

namespace gpufence {

struct TomlSetting {
  std::vector<std::string> key;  // with the tables that it is under: {"table", "name"}
  Json value;                    // never a table, except inside an array; a date or a time is null
  int line = 0;
};

struct TomlDocument {
  std::vector<TomlSetting> settings;  // in the order of their lines; empty where there is a fault
  std::optional<Fault> fault;
};

// `path` only names the file in a fault.
TomlDocument parse_toml(std::string_view content, const std::string& path);

}  // namespace gpufence
