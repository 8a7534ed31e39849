// Showing text that someone else wrote.
#pragma once

#include <string>
#include <string_view>

namespace gpufence {

// For a terminal or a log: control characters, direction overrides and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view input);

}  // namespace gpufence
