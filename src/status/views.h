// A Status for people, for programs and for Prometheus. No I/O.
#pragma once

#include "base/json_fwd.h"
#include "status/layout.h"
#include "status/status.h"

namespace gpufence::status {

// A table lists about this many waiters, and counts the rest.
inline constexpr size_t kListed = 20;

std::string as_table(const Status& status, const Screen& screen);
// In no more lines than the screen has.
std::string as_full_screen(const Status& status, std::string_view node_name, const Screen& screen);
Json as_json(const Status& status);
std::string as_metrics(const Status& status);

}  // namespace gpufence::status
