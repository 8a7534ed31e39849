// Settings in the words of their file, for messages and metrics.
#pragma once

#include "formats/config.h"

namespace gpufence {

constexpr std::string_view name_of(Mode mode) {
  if (mode == Mode::off) return "off";
  return mode == Mode::report ? "report" : "enforce";
}

constexpr std::string_view name_of(Guard guard) {
  if (guard == Guard::off) return "off";
  return guard == Guard::held ? "held" : "all";
}

inline std::string how_to_enforce() {
  return text("set mode = \"enforce\" in {}/config.toml", kConfigFolder);
}

}  // namespace gpufence
