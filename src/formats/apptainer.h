// apptainer.conf and singularity.conf.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"

namespace gpufence {

struct ApptainerSetting {
  std::string value;  // up to the first comma
  int line = 0;
};

struct ApptainerLine {
  std::string_view key, value;
  int number = 0;
};

// Every line that sets something, in order. A key such as "bind path" can repeat.
std::vector<ApptainerLine> apptainer_lines(std::string_view content);

struct ApptainerConfig {
  std::string path;
  // The first value of each key. As in Apptainer, keys keep their case, and other lines are passed over.
  std::map<std::string, ApptainerSetting> settings;
  std::optional<Fault> fault;

  ApptainerSetting get(const std::string& key, const std::string& by_default) const;
};

ApptainerConfig read_apptainer_config(const std::string& path, Sources& sources);

// A number as Apptainer reads one: decimal, or with a prefix 0x, 0o, 0b or 0.
std::optional<uint64_t> apptainer_number(std::string_view value);

}  // namespace gpufence
