#include "base/local_time.h"

#include <array>
#include <ctime>

#include "base/text.h"

namespace gpufence {
namespace {

// A "reading" is what a wall clock and a calendar show, counted in seconds as if the zone were UTC.
constexpr int64_t kMinute = 60;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;

tm local_fields(int64_t seconds) {
  tzset();
  const time_t moment = seconds;
  tm fields{};
  localtime_r(&moment, &fields);
  return fields;
}

int64_t reading_at(int64_t moment) {
  return moment + local_fields(moment).tm_gmtoff;
}

// None where the clocks skip the reading, and two where they repeat it.
std::vector<int64_t> moments_of(int64_t reading) {
  std::vector<int64_t> moments;
  for (const int64_t nearby : {reading - kDay, reading, reading + kDay}) {
    const int64_t moment = reading - local_fields(nearby).tm_gmtoff;
    if (reading_at(moment) == reading && !contains(moments, moment)) moments.push_back(moment);
  }
  return moments;
}

std::optional<int> number_up_to(std::string_view digits, unsigned most) {
  const std::optional<unsigned> number = digits.size() <= 4 ? parse_number<unsigned>(digits) : std::nullopt;
  return number && *number <= most ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

std::optional<int64_t> time_of_day(std::string_view clock) {
  const std::vector<std::string_view> parts = split(clock, ':');
  if (parts.size() < 2 || parts.size() > 3 || parts[1].size() != 2) return std::nullopt;
  const auto hour = number_up_to(parts[0], 23);
  const auto minute = number_up_to(parts[1], 59);
  const auto second = parts.size() == 3 ? number_up_to(parts[2], 59) : 0;
  if (!hour || !minute || !second) return std::nullopt;
  return *hour * kHour + *minute * kMinute + *second;
}

std::optional<int64_t> midnight_of_date(std::string_view date) {
  const std::vector<std::string_view> parts = split(date, '-');
  if (parts.size() != 3 || parts[0].size() != 4) return std::nullopt;
  const auto year = number_up_to(parts[0], 9999);
  const auto month = number_up_to(parts[1], 12);
  const auto day = number_up_to(parts[2], 31);
  if (!year || !month || !day) return std::nullopt;
  tm fields{.tm_mday = *day, .tm_mon = *month - 1, .tm_year = *year - 1900};
  const int64_t midnight = timegm(&fields);
  // timegm turns 30 February into a day in March.
  return fields.tm_mday == *day && fields.tm_mon == *month - 1 ? std::optional(midnight) : std::nullopt;
}

std::optional<int> weekday_of(std::string_view word) {
  constexpr std::array<std::string_view, 7> kNames{"sunday",   "monday", "tuesday", "wednesday",
                                                   "thursday", "friday", "saturday"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (word.size() >= 3 && kNames[i].starts_with(word)) return static_cast<int>(i);
  }
  return std::nullopt;
}

std::optional<int64_t> reading_of(std::string_view day, int64_t clock, int64_t now) {
  const int64_t present = reading_at(now);
  const int64_t today = present - present % kDay + clock;
  const auto next = [&](int64_t reading, int64_t period) {
    return reading < present - present % kMinute ? reading + period : reading;
  };
  if (day.empty()) return next(today, kDay);
  if (day == "today") return today;
  if (day == "tomorrow") return today + kDay;
  if (const auto weekday = weekday_of(day))
    return next(today + (*weekday + 7 - local_fields(now).tm_wday) % 7 * kDay, 7 * kDay);
  const auto midnight = midnight_of_date(day);
  return midnight ? std::optional(*midnight + clock) : std::nullopt;
}

}  // namespace

Result<int64_t> parse_local_time(std::string_view input, int64_t now) {
  std::string lowered = lower(trim(input));
  if (lowered == "now") return now;
  if (lowered.size() > 10 && lowered[4] == '-' && lowered[10] == 't') lowered[10] = ' ';
  const std::vector<std::string_view> parts = words(lowered);
  const auto clock = parts.size() == 1 || parts.size() == 2 ? time_of_day(parts.back()) : std::nullopt;
  const auto reading = clock ? reading_of(parts.size() == 2 ? parts[0] : "", *clock, now) : std::nullopt;
  if (!reading)
    return fail("'{}' is not a time", input).hint("write it as in 09:00, 'fri 09:00' or '2027-03-05 09:00'");

  const std::vector<int64_t> moments = moments_of(*reading);
  const auto is_past = [&](int64_t moment) { return moment < now - now % kMinute; };
  if (moments.empty()) {
    return fail("'{}' does not exist here: the clocks skip it when daylight saving changes", input)
        .hint("choose a time before or after the change");
  }
  if (std::all_of(moments.begin(), moments.end(), is_past))
    return fail("'{}' is in the past", input).hint("it is now " + local_time_text(now));
  if (moments.size() > 1) {
    return fail("'{}' is ambiguous: the clocks show it twice when daylight saving changes", input)
        .hint("choose a time before or after the change, or set TZ=UTC and give it in UTC");
  }
  return std::max(moments.front(), now);
}

std::string local_time_text(int64_t seconds) {
  const tm fields = local_fields(seconds);
  return text("{:04}-{:02}-{:02} {:02}:{:02}", int64_t{fields.tm_year} + 1900, fields.tm_mon + 1,
              fields.tm_mday, fields.tm_hour, fields.tm_min);
}

}  // namespace gpufence
