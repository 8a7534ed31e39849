#include "status/layout.h"

#include <algorithm>

#include "base/format.h"
#include "base/quote.h"

namespace gpufence::status {

Line heading(const std::vector<std::string>& titles) {
  Line line;
  for (const std::string& title : titles) line.push_back({title, Colour::bold});
  return line;
}

std::vector<Line> cut_to(std::vector<Line> lines, size_t total, size_t room) {
  if (total <= room) return lines;
  lines.resize(room);
  if (room > 0) lines.back() = {{}, {text("and {} more", total - room + 1)}};
  return lines;
}

std::string with_its_end(std::string_view command, size_t columns) {
  constexpr size_t kEllipsis = 3, kLeast = 12;
  const std::string safe = printable(command);
  if (columns < kLeast || columns_of(safe) <= columns) return shortened(safe, columns);
  const std::string start =
      shortened(safe, kEllipsis + std::min(columns / 3, std::min(safe.find(' '), columns) + 1));
  // No character takes more columns than bytes, so this many bytes fit.
  size_t from = safe.size() - (columns - columns_of(start));
  while (from < safe.size() && (static_cast<unsigned char>(safe[from]) & 0xc0) == 0x80) ++from;
  return start + safe.substr(from);
}

std::string lay_out(const std::vector<Line>& lines, const Screen& screen) {
  std::vector<size_t> widths;
  for (const Line& line : lines) {
    widths.resize(std::max(widths.size(), line.size()));
    for (size_t i = 0; i + 1 < line.size(); ++i)
      widths[i] = std::max(widths[i], columns_of(line[i].content) + 2);
  }
  std::string table;
  for (const Line& line : lines) {
    size_t room = screen.columns;
    std::string row;
    for (size_t i = 0; i < line.size(); ++i) {
      const size_t width = i + 1 < line.size() ? std::min(widths[i], room) : room;
      const std::string content = (line[i].keeps_end ? with_its_end : shortened)(line[i].content, width);
      const bool is_coloured = screen.has_colour && line[i].colour != Colour::none;
      row += is_coloured ? text("\033[{}m{}\033[0m", static_cast<int>(line[i].colour), content) : content;
      row.append(width - columns_of(content), ' ');
      room -= width;
    }
    table += row.erase(row.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace gpufence::status
