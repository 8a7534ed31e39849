// The cluster's configuration, as qconf prints it.
#pragma once

#include "formats/source.h"
#include "process/environment.h"
#include "schedulers/gridengine/share.h"

namespace gpufence::gridengine {

// Whether sge_execd does.
bool runs_here(const Environment& environment);

// Runs the qconf in the caller's own PATH, or in a job's SGE_BINARY_PATH.
Result<std::string> ask_qconf(std::vector<std::string> arguments);

// A setting and its value, or a complex attribute's columns.
struct Row {
  Place place;
  std::vector<std::string> words;  // at least one

  std::string value() const;
};
using Table = std::vector<Row>;
Table parse_table(std::string_view content, const std::string& file);

// The last row with that name, since a host's settings follow the global ones. Null where there is none.
const Row* find_setting(const Table& settings, std::string_view name);

// Of a complex attribute.
bool is_consumable(const Row& attribute);
bool counts_gpus(const Table& attributes, const GpuResources& resources);

}  // namespace gpufence::gridengine
