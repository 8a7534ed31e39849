// Taking text apart. The views that these return point into their argument.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpufence {

std::string_view trim(std::string_view input);
std::string_view without_bom(std::string_view input);
// Keeps empty pieces: "a,,b" has three, and "" has one.
std::vector<std::string_view> split(std::string_view input, char separator);
// The pieces between runs of white space.
std::vector<std::string_view> words(std::string_view input);
// Without a byte order mark or line ends (LF or CRLF). Element i is line i + 1.
std::vector<std::string_view> lines(std::string_view input);
// What stands before and after the first `separator`.
std::optional<std::pair<std::string_view, std::string_view>> cut(std::string_view input, char separator);
// What follows `prefix`, if `input` starts with it.
std::optional<std::string_view> after_prefix(std::string_view input, std::string_view prefix);
// The trimmed value of the first line that reads `key`, `separator`, value.
std::optional<std::string_view> field(std::string_view content, std::string_view key, char separator);

// ASCII only, whatever the locale.
std::string lower(std::string_view input);
bool equals_ignoring_case(std::string_view left, std::string_view right);

std::string join(const std::vector<std::string>& pieces, std::string_view separator);
// "1 GPU", "2 GPUs".
std::string counted(size_t count, std::string_view noun);
// Stable across releases and machines; not for secrets.
uint64_t stable_hash(std::string_view input);

// The whole of `input` as a number that fits T.
template <typename T>
std::optional<T> parse_number(std::string_view input, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(input.data(), input.data() + input.size(), value, base);
  if (error != std::errc{} || end != input.data() + input.size()) return std::nullopt;
  return value;
}

// The number in a name such as "card3".
template <typename T>
std::optional<T> number_after(std::string_view name, std::string_view prefix) {
  const auto rest = after_prefix(name, prefix);
  return rest ? parse_number<T>(*rest) : std::nullopt;
}

inline bool has_text(std::string_view input, std::string_view part) {
  return input.find(part) != std::string_view::npos;
}

template <typename Range, typename T>
bool contains(const Range& range, const T& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

}  // namespace gpufence
