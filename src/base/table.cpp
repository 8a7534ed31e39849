#include "base/table.h"

#include <algorithm>

#include "base/quote.h"

namespace gpufence {
namespace {

size_t characters_in(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters_in(printable(row[i])));
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      line += cell;
      line.append(widths[i] - characters_in(cell) + 2, ' ');
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1);
    table += '\n';
  }
  return table;
}

}  // namespace gpufence
