// What lint says about the JSON of PBS's hook: on which line a value stands, and why a file is not valid.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/source.h"

namespace gpufence {

// The line of the value that `keys` lead to, or 0 if there is none, and then the line of each of its
// elements. The last of equal keys counts, as in Python. parse_json must have accepted `document`.
std::vector<int> json_lines(std::string_view document, const std::vector<std::string>& keys);

// Places an error of parse_json in `document`, and names its likely cause.
Fault json_fault(const Error& error, std::string_view document, const std::string& path);

}  // namespace gpufence
