// What the commands print.
#pragma once

#include <string_view>

#include "base/json.h"
#include "base/result.h"

namespace gpufence::cli {

// To standard output, as it is.
Result<void> print(std::string_view content);
// An object that holds "schema": 1, for a command to add its keys to.
Json json_document();
Result<void> print_json(const Json& document);
// To standard error, after "gpufence: ".
void report(const Error& error);

}  // namespace gpufence::cli
