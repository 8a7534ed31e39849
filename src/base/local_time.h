// Moments as people type and read them, in the time zone of the calling process.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpufence {

// Seconds since the epoch, from "2027-03-05 09:00", "tomorrow 09:00", "today 09:00" or "now". "09:00" and
// "fri 09:00" are the next such. Never before `now`: the present minute is `now`, and an earlier time is
// refused. So is one that the clocks skip or repeat when daylight saving changes.
Result<int64_t> parse_local_time(std::string_view input, int64_t now);

// As "2027-03-05 09:00".
std::string local_time_text(int64_t seconds);

}  // namespace gpufence
