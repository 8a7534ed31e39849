#include "base/text.h"

#include "base/format.h"

namespace gpufence {
namespace {

bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

char lower_char(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

}  // namespace

std::string_view trim(std::string_view input) {
  while (!input.empty() && is_space(input.front())) input.remove_prefix(1);
  while (!input.empty() && is_space(input.back())) input.remove_suffix(1);
  return input;
}

std::string_view without_bom(std::string_view input) {
  return after_prefix(input, "\xEF\xBB\xBF").value_or(input);
}

std::vector<std::string_view> split(std::string_view input, char separator) {
  std::vector<std::string_view> pieces;
  while (const auto parts = cut(input, separator)) {
    pieces.push_back(parts->first);
    input = parts->second;
  }
  pieces.push_back(input);
  return pieces;
}

std::vector<std::string_view> words(std::string_view input) {
  std::vector<std::string_view> pieces;
  for (input = trim(input); !input.empty(); input = trim(input)) {
    const size_t length = std::find_if(input.begin(), input.end(), is_space) - input.begin();
    pieces.push_back(input.substr(0, length));
    input.remove_prefix(length);
  }
  return pieces;
}

std::vector<std::string_view> lines(std::string_view input) {
  std::vector<std::string_view> pieces = split(without_bom(input), '\n');
  if (pieces.back().empty()) pieces.pop_back();
  for (std::string_view& line : pieces) {
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return pieces;
}

std::optional<std::pair<std::string_view, std::string_view>> cut(std::string_view input, char separator) {
  const size_t at = input.find(separator);
  if (at == std::string_view::npos) return std::nullopt;
  return std::pair{input.substr(0, at), input.substr(at + 1)};
}

std::optional<std::string_view> after_prefix(std::string_view input, std::string_view prefix) {
  if (!input.starts_with(prefix)) return std::nullopt;
  return input.substr(prefix.size());
}

std::optional<std::string_view> field(std::string_view content, std::string_view key, char separator) {
  for (const std::string_view line : lines(content)) {
    const auto parts = cut(trim(line), separator);
    if (parts && trim(parts->first) == key) return trim(parts->second);
  }
  return std::nullopt;
}

std::string lower(std::string_view input) {
  std::string lowered(input);
  std::transform(lowered.begin(), lowered.end(), lowered.begin(), lower_char);
  return lowered;
}

bool equals_ignoring_case(std::string_view left, std::string_view right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](char a, char b) { return lower_char(a) == lower_char(b); });
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i > 0) joined += separator;
    joined += pieces[i];
  }
  return joined;
}

std::string counted(size_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

uint64_t stable_hash(std::string_view input) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : input) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace gpufence
