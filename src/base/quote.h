// Making someone else's text safe for the place where it is written.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/printable.h"

namespace gpufence {

// The most columns that printable(input) can take on a terminal.
size_t columns_of(std::string_view input);
// As `printable`, broken between words into lines that fit, of which the later ones are indented.
std::string wrapped(std::string_view input, size_t columns);
// As `printable`, cut to fit that many columns, with "..." where something is left out.
std::string shortened(std::string_view input, size_t columns);

enum class Shell { sh, csh, fish };
// One word for that shell; left bare when that is safe.
std::string shell_word(std::string_view input, Shell shell = Shell::sh);
// A line that a POSIX shell splits into exactly these words.
std::string shell_line(const std::vector<std::string>& command);

}  // namespace gpufence
