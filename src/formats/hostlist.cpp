#include "formats/hostlist.h"

#include <set>

#include "base/text.h"
#include "formats/source.h"

namespace gpufence {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kMaxBrackets = 8;
constexpr size_t kMaxNameBytes = 1024;

struct Range {
  uint64_t low;
  uint64_t high;
  size_t width;  // numbers are padded with zeros to the length of the first
};

// "prefix[ranges]rest"
struct Bracket {
  std::string_view prefix;
  std::string_view ranges;
  std::string_view rest;
};

// Takes what stands before the next comma or space outside brackets. May be empty.
std::string_view take_item(std::string_view& list) {
  size_t end = 0;
  for (bool inside = false; end < list.size(); ++end) {
    const char c = list[end];
    if (c == '[' || c == ']') inside = c == '[';
    if (!inside && (c == ',' || c == ' ' || c == '\t')) break;
  }
  const std::string_view item = list.substr(0, end);
  list.remove_prefix(std::min(end + 1, list.size()));
  return item;
}

std::optional<Bracket> first_bracket(std::string_view item) {
  const size_t open = item.find('[');
  const size_t close = item.find(']', open);
  if (close == kNone) return std::nullopt;
  return Bracket{item.substr(0, open), item.substr(open + 1, close - open - 1), item.substr(close + 1)};
}

std::optional<Range> parse_range(std::string_view input) {
  input = trim(input);
  const auto [first, last] = cut(input, '-').value_or(std::pair(input, input));
  const auto low = parse_number<uint64_t>(first);
  const auto high = last.empty() ? low : parse_number<uint64_t>(last);
  if (!low || !high || *low > *high) return std::nullopt;
  return Range{*low, *high, first.size()};
}

bool range_has(const Range& range, std::string_view digits) {
  const auto value = parse_number<uint64_t>(digits);
  if (!value || *value < range.low || *value > range.high) return false;
  return digits.size() == range.width || (digits.size() > range.width && digits[0] != '0');
}

bool ranges_have(std::string_view ranges, std::string_view digits) {
  while (!ranges.empty()) {
    const std::string_view piece = ranges.substr(0, ranges.find(','));
    ranges.remove_prefix(std::min(piece.size() + 1, ranges.size()));
    const auto range = parse_range(piece);
    if (range && range_has(*range, digits)) return true;
  }
  return false;
}

// Brackets side by side can divide a run of digits in very many ways. `tried` holds each depth and length of
// the name's rest that has been gone into, so that none is tried twice.
bool item_matches(std::string_view item, std::string_view name, size_t depth,
                  std::set<std::pair<size_t, size_t>>& tried) {
  const auto bracket = first_bracket(item);
  if (!bracket) return item == name;
  if (depth == kMaxBrackets || !name.starts_with(bracket->prefix)) return false;
  if (depth > 0 && !tried.emplace(depth, name.size()).second) return false;
  name.remove_prefix(bracket->prefix.size());
  const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
  for (size_t length = digits; length > 0; --length) {
    if (ranges_have(bracket->ranges, name.substr(0, length)) &&
        item_matches(bracket->rest, name.substr(length), depth + 1, tried)) {
      return true;
    }
  }
  return false;
}

Result<void> expand_item(const std::string& start, std::string_view item, size_t depth, size_t limit,
                         std::vector<std::string>& names) {
  const auto bracket = first_bracket(item);
  if (!bracket) {
    if (has_text(item, "[")) return fail("a [ has no ]");
    if (names.size() == limit) return fail("it has more than {} names", limit).with_code(E2BIG);
    if (start.size() + item.size() > kMaxNameBytes)
      return fail("a name is over {} bytes long", kMaxNameBytes);
    names.push_back(start + std::string(item));
    return {};
  }
  if (depth == kMaxBrackets) return fail("a name has more than {} pairs of brackets", kMaxBrackets);
  for (const std::string_view piece : split(bracket->ranges, ',')) {
    const auto range = parse_range(piece);
    if (!range) return fail("{} is not a number or a rising range", excerpt(piece));
    for (uint64_t number = range->low;; ++number) {
      const std::string digits = std::to_string(number);
      std::string name = start;
      name.append(bracket->prefix)
          .append(std::max(range->width, digits.size()) - digits.size(), '0')
          .append(digits);
      TRY(expand_item(name, bracket->rest, depth + 1, limit, names));
      if (number == range->high) break;
    }
  }
  return {};
}

}  // namespace

bool hostlist_contains(std::string_view hostlist, std::string_view name) {
  while (!hostlist.empty() && !name.empty()) {
    std::set<std::pair<size_t, size_t>> tried;
    if (item_matches(take_item(hostlist), name, 0, tried)) return true;
  }
  return false;
}

Result<std::vector<std::string>> expand_hostlist(std::string_view hostlist, size_t limit) {
  std::vector<std::string> names;
  for (std::string_view rest = hostlist; !rest.empty();) {
    const std::string_view item = take_item(rest);
    if (item.empty()) continue;
    if (auto expanded = expand_item("", item, 0, limit, names); !expanded) {
      return expanded.take_error().context(text("cannot read the list {}", excerpt(hostlist)));
    }
  }
  return names;
}

}  // namespace gpufence
