// Text in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace gpufence {

// One line per row, two spaces between columns. Cells are made printable.
std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view indent = "");

}  // namespace gpufence
