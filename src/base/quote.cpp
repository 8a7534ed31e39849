#include "base/quote.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace gpufence {
namespace {

// Counted at a character's first byte. Only those of three bytes or more can be wide.
size_t columns_for(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return (byte & 0xc0) == 0x80 ? 0 : byte >= 0xe0 ? 2 : 1;
}

bool is_plain(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("_-+./:,@=").find(c) != std::string_view::npos;
}

}  // namespace

size_t columns_of(std::string_view input) {
  const std::string safe = printable(input);
  size_t columns = 0;
  for (const char c : safe) columns += columns_for(c);
  return columns;
}

std::string wrapped(std::string_view input, size_t columns) {
  std::string result;
  std::string line;
  for (const std::string_view word : words(input)) {
    if (!line.empty() && columns_of(line) + 1 + columns_of(word) > columns)
      result += std::exchange(line, " ") + "\n";
    line = shortened(text("{}{}{}", line, line.empty() ? "" : " ", word), columns);
  }
  return result + line + "\n";
}

std::string shortened(std::string_view input, size_t columns) {
  constexpr std::string_view kEllipsis = "...";
  std::string safe = printable(input);
  if (columns_of(safe) <= columns) return safe;
  size_t kept = 0;
  for (size_t used = kEllipsis.size(); (used += columns_for(safe[kept])) <= columns;) ++kept;
  return safe.substr(0, kept).append(kEllipsis.substr(0, columns));
}

std::string shell_word(std::string_view input, Shell shell) {
  // zsh expands a leading "=".
  if (!input.empty() && input[0] != '=' && std::all_of(input.begin(), input.end(), is_plain)) {
    return std::string(input);
  }
  std::string word = "'";
  for (const char c : input) {
    if (c == '\'') {
      word += "'\\''";
      continue;
    }
    const bool needs_backslash =
        (shell == Shell::fish && c == '\\') || (shell == Shell::csh && (c == '!' || c == '\n'));
    if (needs_backslash) word += '\\';
    word += c;
  }
  return word + "'";
}

std::string shell_line(const std::vector<std::string>& command) {
  std::string line;
  for (const std::string& word : command) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

}  // namespace gpufence
