// What Slurm's files say about GPUs: the Gres= of a node in slurm.conf, and the lines of gres.conf.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schedulers/slurm/conf_file.h"

namespace gpufence {

// The most device files that one line may name.
inline constexpr size_t kMaxGresFiles = 1024;

struct GpuCount {
  std::string type;  // empty where there is none
  uint64_t count = 0;
};
// The GPUs in a Gres= value, one entry for each type that has any, in the order first named.
std::vector<GpuCount> gpus_in_gres(std::string_view gres);

// A Name= or NodeName= line of gres.conf.
struct GresLine {
  Place place;
  std::string nodes;  // a host list; empty where the line is for every node
  bool is_gpu = false;
  std::string type;
  std::string files;  // a host list; empty where there is neither File nor MultipleFiles
  bool multiple_files = false;
  std::optional<std::string> count;
  std::optional<std::string> flags;
  std::optional<std::string> autodetect;  // has an effect only together with `nodes`
};
// Nothing for a line of another kind.
std::optional<GresLine> parse_gres_line(const SlurmLine& line);

// The plugin that an AutoDetect value selects, "off" included; nothing where Slurm does not know the value.
std::optional<std::string_view> autodetect_plugin(std::string_view value);

}  // namespace gpufence
