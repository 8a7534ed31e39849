// The syntax that slurm.conf, gres.conf and cgroup.conf share: comments, continued lines, includes,
// key=value.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/source.h"

namespace gpufence {

struct SlurmSetting {
  std::string_view key;
  std::string_view value;

  bool is(std::string_view name) const;
};

// Takes one key=value off the front of `rest`. Leaves `rest` alone where it does not start with one.
std::optional<SlurmSetting> take_slurm_setting(std::string_view& rest);

// A line that is neither blank nor an include. Its views last only as long as the visit.
struct SlurmLine {
  std::string_view file;
  int number = 0;  // of the first line, where it is continued
  std::string_view content;
  SlurmSetting first;  // says what kind of line this is; empty where the line starts with other text

  Place place() const { return {std::string(file), number}; }
  // The last value of `key` on this line.
  std::optional<std::string_view> value(std::string_view key) const;
};

using SlurmVisitor = std::function<std::optional<Fault>(const SlurmLine&)>;

// Visits the lines of a file and its includes in order, and returns the first fault. It reads on after an
// include that fails, but not after a loop or a fault of the visitor's.
std::optional<Fault> read_slurm_file(const std::string& path, Sources& sources, const SlurmVisitor& visit);

std::optional<bool> slurm_boolean(std::string_view value);
// A count, with any K, M or G after it.
std::optional<uint64_t> slurm_count(std::string_view value);
// Whether a comma-separated value has `item`, ignoring case.
bool slurm_list_has(std::string_view list, std::string_view item);
bool has_cgroup_task_plugin(std::string_view task_plugin);

}  // namespace gpufence
