// A Status for people, for programs and for Prometheus. No I/O.
#pragma once

#include "base/json_fwd.h"
#include "status/status.h"

namespace gpufence::status {

struct Screen {
  size_t columns = 80;
  bool has_bars = false;
  bool has_colour = false;
};

std::string as_table(const Status& status, const Screen& screen);
// Adds its keys to `document`.
Json as_json(const Status& status);
std::string as_metrics(const Status& status);

}  // namespace gpufence::status
