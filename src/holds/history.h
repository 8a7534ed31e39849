// The history: a file of JSON lines for each month, in the order in which things ended. Anyone may read it,
// so it holds no command's arguments.
#pragma once

#include "holds/site.h"

namespace gpufence {

// LASTING/history/2027-01.jsonl, by the month in UTC.
std::string history_file(const std::string& lasting, int64_t time);

// Adds the schema number, and `end` as now.
Result<void> add_to_history(const std::string& lasting, Json record);
Result<void> add_to_history(const Site& site, const Hold& hold, std::string_view ended_by);

}  // namespace gpufence
