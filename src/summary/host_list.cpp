#include "summary/host_list.h"

#include <map>
#include <set>
#include <tuple>

#include "base/format.h"
#include "base/text.h"

namespace gpufence::summary {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kMostDigits = 18;

using Number = std::pair<size_t, uint64_t>;  // how many digits, and their value

std::string written(const Number& number) {
  return text("{:0{}}", number.second, number.first);
}

// A range pads its numbers to the length of the first.
std::string ranges_of(const std::set<Number>& numbers) {
  std::vector<std::string> ranges;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const Number first = *next;
    Number last = first;
    for (++next; next != numbers.end() && written(*next) == written({first.first, last.second + 1}); ++next)
      last = *next;
    ranges.push_back(last == first ? written(first) : text("{}-{}", written(first), written(last)));
  }
  return join(ranges, ",");
}

}  // namespace

std::string host_list(const std::vector<std::string>& names) {
  // By what stands before and after the number. The flag says whether there is one.
  std::map<std::tuple<std::string_view, std::string_view, bool>, std::set<Number>> families;
  for (const std::string_view name : names) {
    // A domain's digits are the same for every host.
    const size_t end = name.substr(0, name.find('.')).find_last_of(kDigits) + 1;
    const size_t start = name.substr(0, end).find_last_not_of(kDigits) + 1;
    const auto value = parse_number<uint64_t>(name.substr(start, end - start));
    if (value && end - start <= kMostDigits) {
      families[{name.substr(0, start), name.substr(end), true}].emplace(end - start, *value);
    } else {
      families.try_emplace({name, "", false});
    }
  }
  std::vector<std::string> items;
  for (const auto& [family, numbers] : families) {
    const std::string ranges = ranges_of(numbers);
    items.push_back(text("{}{}{}", std::get<0>(family), numbers.size() > 1 ? text("[{}]", ranges) : ranges,
                         std::get<1>(family)));
  }
  return join(items, ",");
}

}  // namespace gpufence::summary
