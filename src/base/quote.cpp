#include "base/quote.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace gpufence {
namespace {

// The length of the first character if a terminal would only display it, otherwise 0.
size_t harmless_length(std::string_view input) {
  const auto lead = static_cast<unsigned char>(input[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (input.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(input[i]);
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  const char32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0xa0;
  const bool valid = code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return valid && !reorders ? length : 0;
}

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

std::string printable(std::string_view input) {
  std::string safe;
  while (!input.empty()) {
    const size_t length = harmless_length(input);
    if (length > 0) {
      safe += input.substr(0, length);
    } else {
      safe += text("\\x{:02x}", static_cast<unsigned>(static_cast<unsigned char>(input[0])));
    }
    input.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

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
