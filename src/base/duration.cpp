#include "base/duration.h"

#include "base/text.h"

namespace gpufence {
namespace {

constexpr int64_t kMinute = 60;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;

std::optional<int64_t> seconds_in(std::string_view unit) {
  if (unit == "s") return 1;
  if (unit == "m") return kMinute;
  if (unit == "h") return kHour;
  return unit == "d" ? std::optional(kDay) : std::nullopt;
}

std::optional<int64_t> thousandths_in(std::string_view number) {
  const auto [whole, fraction] = cut(number, '.').value_or(std::pair(number, "0"));
  const auto units = parse_number<uint32_t>(whole);
  if (!units || !parse_number<uint64_t>(fraction)) return std::nullopt;
  return int64_t{*units} * 1000 + *parse_number<int64_t>(text("{:0<3}", fraction.substr(0, 3)));
}

}  // namespace

Result<int64_t> parse_duration(std::string_view input) {
  constexpr int64_t kLongestMs = 36'500 * kDay * 1000;
  const std::string lowered = lower(trim(input));
  std::string_view rest = lowered;
  int64_t total = 0;
  do {
    const size_t end = std::min(rest.find_first_not_of("0123456789."), rest.size());
    const auto amount = thousandths_in(rest.substr(0, end));
    const auto unit = end == lowered.size() ? 1 : seconds_in(rest.substr(end, 1));
    if (!amount || !unit)
      return fail("'{}' is not a duration", input).hint("give seconds, or a unit as in 30s, 10m, 2h or 1d");
    total = std::min(total + *amount * *unit, kLongestMs);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  } while (!rest.empty());
  return total;
}

std::string duration_text(int64_t seconds) {
  if (seconds < kMinute) return text("{}s", std::max<int64_t>(seconds, 0));
  if (seconds < kHour) return text("{}m", seconds / kMinute);
  if (seconds < kDay) return text("{}h{:02}m", seconds / kHour, seconds % kHour / kMinute);
  return text("{}d{:02}h", seconds / kDay, seconds % kDay / kHour);
}

}  // namespace gpufence
