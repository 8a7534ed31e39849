// What is in force on this node, for the metrics.
#pragma once

#include <cstdint>

#include "formats/config.h"

namespace gpufence::status {

struct Enforcement {
  Config config;  // as the adapters take it
  bool has_valid_settings = true;
  std::map<std::string, bool> adapters;  // whether each is in force; without those of which that is unknown
  bool is_guarded = false;
  int64_t refused = 0;
  int64_t would_refuse = 0;  // in "report" mode
};

Enforcement survey_enforcement();
std::string as_metrics(const Enforcement& enforcement);

}  // namespace gpufence::status
