#include "base/size.h"

#include "base/text.h"

namespace gpufence {
namespace {

constexpr std::string_view kUnits = "KMGT";
constexpr uint64_t kLargest = uint64_t{1} << 50;

std::optional<uint64_t> bytes_in(std::string_view unit) {
  for (size_t i = 0; i < kUnits.size(); ++i) {
    for (const char* ending : {"", "B", "iB"}) {
      if (equals_ignoring_case(unit, text("{}{}", kUnits[i], ending))) return uint64_t{1} << (10 * (i + 1));
    }
  }
  return std::nullopt;
}

}  // namespace

Result<uint64_t> parse_size(std::string_view input) {
  const std::string_view given = trim(input);
  const std::string_view number = given.substr(0, given.find_first_not_of("0123456789."));
  const auto [whole, fraction] = cut(number, '.').value_or(std::pair(number, "0"));
  const auto units = parse_number<uint64_t>(whole);
  const auto unit = bytes_in(trim(given.substr(number.size())));
  if (!units || !parse_number<uint64_t>(fraction) || !unit)
    return fail("'{}' is not a size", input).hint("give a number and a unit, as in 512M, 10G or 1.5G");
  if (*units >= kLargest / *unit) return fail("'{}' is more memory than any GPU has", input);
  const uint64_t millionths = parse_number<uint64_t>(text("{:0<6}", fraction.substr(0, 6))).value_or(0);
  const uint64_t bytes = *units * *unit + millionths * *unit / 1'000'000;
  if (bytes == 0) return fail("'{}' is no memory at all", input);
  return bytes;
}

std::string size_text(uint64_t bytes) {
  size_t index = 0;
  while (index + 1 < kUnits.size() && bytes >> (10 * (index + 2)) != 0) ++index;
  const uint64_t unit = uint64_t{1} << (10 * (index + 1));
  const uint64_t tenths = bytes / unit * 10 + (bytes % unit * 10 + unit / 2) / unit;
  return text("{}{}{}", tenths / 10, tenths % 10 == 0 ? "" : text(".{}", tenths % 10), kUnits[index]);
}

}  // namespace gpufence
