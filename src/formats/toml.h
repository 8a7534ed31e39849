// A TOML document as a flat list of settings. toml++ reads it, in toml.cpp alone, because that header is slow
// to compile.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpufence {

// At most one is set: none for a value of any other type.
struct TomlValue {
  std::optional<bool> boolean;
  std::optional<std::string> string;
  std::optional<std::vector<std::string>> strings;
  std::optional<int64_t> integer;
};

struct TomlSetting {
  std::vector<std::string> key;  // with the tables that it is under: {"table", "name"}
  TomlValue value;
  int line = 0;
};

struct TomlMistake {
  int line = 0;  // from 1; 0 stands for the file as a whole
  std::string message;
};

struct TomlDocument {
  std::vector<TomlSetting> settings;  // in the order of their lines; empty where there is a mistake
  std::optional<TomlMistake> mistake;
};

TomlDocument parse_toml(std::string_view content);

}  // namespace gpufence
