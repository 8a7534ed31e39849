// Lengths of time as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpufence {

// Milliseconds, from seconds ("90", "0.5") or numbers with the units s, m, h and d ("10m", "1h30m").
Result<int64_t> parse_duration(std::string_view input);

// The two largest units, such as "45s", "12m", "2h05m" or "3d04h".
std::string duration_text(int64_t seconds);

}  // namespace gpufence
