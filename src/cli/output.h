// What the commands print.
#pragma once

#include <string_view>

#include "base/json_fwd.h"
#include "base/result.h"

namespace gpufence::cli {

// To standard output, as it is.
Result<void> print(std::string_view content);
// An object that holds "schema": 1, and then the members of the object `members`.
Json json_document(const Json& members);
Result<void> print_json(const Json& document);
// To standard error, after "gpufence: ".
void report(const Error& error);
// Reports a failure, which exits `on_failure` unless it has a status of its own.
int exit_status(const Result<int>& result, int on_failure);

}  // namespace gpufence::cli
