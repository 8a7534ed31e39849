// Lines of coloured cells, fitted to a screen. No I/O.
#pragma once

#include <string>
#include <vector>

namespace gpufence::status {

struct Screen {
  size_t columns = 80;
  size_t rows = 24;
  bool has_bars = false;
  bool has_colour = false;
};

enum class Colour { none = 0, bold = 1, red = 31, green = 32, yellow = 33 };

struct Cell {
  std::string content;
  Colour colour = Colour::none;
  bool keeps_end = false;  // see with_its_end
};

// The last cell of a line takes whatever room is left, so a line with few cells runs across the columns.
using Line = std::vector<Cell>;

Line heading(const std::vector<std::string>& titles);
// `lines` are the first of `total`. Where those do not fit, the last line counts the rest.
std::vector<Line> cut_to(std::vector<Line> lines, size_t total, size_t room);
std::string lay_out(const std::vector<Line>& lines, const Screen& screen);

// As `shortened`, but it leaves out the middle: the runs of a sweep differ only in their last arguments.
std::string with_its_end(std::string_view command, size_t columns);

}  // namespace gpufence::status
