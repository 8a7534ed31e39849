#include "schedulers/htcondor/classad.h"

#include <cctype>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/source.h"

namespace gpufence {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kOpening = "([{";
constexpr std::string_view kClosing = ")]}";

bool is_name(std::string_view input) {
  const auto is_part = [](unsigned char c) { return isalnum(c) != 0 || c == '_' || c == '.'; };
  return !input.empty() && std::all_of(input.begin(), input.end(), is_part);
}

// The position of the quote that closes the one at `start`. In this syntax a backslash is itself, except
// before a quote that is not the last character.
size_t closing_quote(std::string_view input, size_t start) {
  size_t at = input.find(input[start], start + 1);
  while (at != kNone && input[at - 1] == '\\' && at + 1 < input.size()) at = input.find(input[start], at + 1);
  return at;
}

std::string unquoted(std::string_view quoted) {
  std::string plain;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    const bool escapes = quoted[at] == '\\' && quoted[at + 1] == quoted[0] && at + 2 < quoted.size();
    if (!escapes) plain += quoted[at];
  }
  return plain;
}

// The pieces between those `separator`s that are outside all quotes and brackets.
Result<std::vector<std::string_view>> pieces_of(std::string_view input, char separator) {
  std::vector<std::string_view> pieces;
  std::string awaited;
  size_t start = 0;
  for (size_t at = 0; at < input.size(); ++at) {
    const char c = input[at];
    if (c == '"' || c == '\'') {
      at = closing_quote(input, at);
      if (at == kNone) return fail("is truncated: a string does not end");
    } else if (const size_t kind = kOpening.find(c); kind != kNone) {
      if (awaited.size() == kDeepestClassAd) return fail("is nested more than {} deep", kDeepestClassAd);
      awaited += kClosing[kind];
    } else if (kClosing.find(c) != kNone) {
      if (!awaited.ends_with(c)) return fail("has a stray '{}'", c);
      awaited.pop_back();
    } else if (c == separator && awaited.empty()) {
      pieces.push_back(trim(input.substr(start, at - start)));
      start = at + 1;
    }
  }
  if (!awaited.empty()) return fail("is truncated: a '{}' is missing", awaited.back());
  if (const std::string_view last = trim(input.substr(start)); !last.empty()) pieces.push_back(last);
  return pieces;
}

// HTCondor ends every line, so without a line end "1024" may be what is left of "10240".
Result<void> require_whole(std::string_view expression, bool has_line_end) {
  if (expression.empty()) return fail("is truncated: it has no value");
  TRY(pieces_of(expression, '\n'));
  if (has_line_end) return {};
  const Json value = classad_value(expression);
  const bool is_open_ended =
      number_in(value) || string_in(value) == expression || expression.ends_with("\\\"");
  if (is_open_ended) return fail("is truncated: its line does not end");
  return {};
}

std::optional<Json> as_list(std::string_view inside) {
  const auto items = pieces_of(inside, ',');
  if (!items) return std::nullopt;
  Json list = Json::array();
  for (const std::string_view item : *items) list.push_back(classad_value(item));
  return list;
}

std::optional<Json> as_nested_ad(std::string_view inside) {
  constexpr size_t kMostMembers = 4096;  // each new member searches the keys
  const auto members = pieces_of(inside, ';');
  if (!members || members->size() > kMostMembers) return std::nullopt;
  Json ad = Json::object();
  for (const std::string_view member : *members) {
    const auto parts = cut(member, '=');
    if (!parts) return std::nullopt;
    const std::string_view name = trim(parts->first);
    ad[name.starts_with('\'') ? unquoted(name) : std::string(name)] = classad_value(trim(parts->second));
  }
  return ad;
}

std::optional<Json> as_literal(std::string_view written) {
  if (written.empty()) return std::nullopt;
  if (written[0] == '"' && closing_quote(written, 0) == written.size() - 1) return Json(unquoted(written));
  if (written[0] == '{' && written.ends_with('}')) return as_list(written.substr(1, written.size() - 2));
  if (written[0] == '[' && written.ends_with(']')) return as_nested_ad(written.substr(1, written.size() - 2));
  if (equals_ignoring_case(written, "true")) return Json(true);
  if (equals_ignoring_case(written, "false")) return Json(false);
  if (equals_ignoring_case(written, "undefined")) return Json();
  if (const auto integer = parse_number<int64_t>(written)) return Json(*integer);
  if (written.find_first_not_of("0123456789+-.eE") != kNone) return std::nullopt;
  if (const auto real = number_in(parse_json(written).value_or({}))) return Json(*real);
  return std::nullopt;
}

Error too_large_an_ad() {
  return fail("it is larger than the limit of {} MiB", kLargestClassAd >> 20);
}

}  // namespace

Result<ClassAd> ClassAd::parse(std::string_view content) {
  if (content.size() > kLargestClassAd) return too_large_an_ad();
  ClassAd ad;
  const std::vector<std::string_view> all =
      has_text(content, "\n") ? lines(content) : split(without_bom(content), '\r');
  for (size_t i = 0; i < all.size(); ++i) {
    const std::string_view line = trim(all[i]);
    if (line.empty() || line.starts_with('#')) continue;
    const auto [left, right] = cut(line, '=').value_or(std::pair{line, std::string_view()});
    const std::string_view name = trim(left);
    if (!is_name(name)) return fail("line {} is not 'Name = value': {}", i + 1, excerpt(line));
    const bool has_line_end = i + 1 < all.size() || content.ends_with('\n') || content.ends_with('\r');
    if (const Result<void> whole = require_whole(trim(right), has_line_end); !whole) {
      return fail("line {}: {} {}", i + 1, excerpt(name), whole.error().message);
    }
    ad.attributes_.emplace_back(name, trim(right));
  }
  if (ad.attributes_.empty()) return fail("it is truncated: it has no attributes");
  return ad;
}

Result<ClassAd> ClassAd::read(const std::string& path) {
  Result<std::string> content = read_file(path, kLargestClassAd);
  if (!content && content.error().code != EFBIG) return content.take_error();
  Result<ClassAd> ad = content ? parse(*content) : too_large_an_ad();
  if (!ad) return ad.take_error().context(text("cannot read the ClassAd {}", path));
  return ad;
}

std::optional<std::string> ClassAd::find(std::string_view name) const {
  const auto found = std::find_if(attributes_.rbegin(), attributes_.rend(), [&](const auto& attribute) {
    return equals_ignoring_case(attribute.first, name);
  });
  return found == attributes_.rend() ? std::nullopt : std::optional(found->second);
}

Json ClassAd::value(std::string_view name) const {
  const std::optional<std::string> written = find(name);
  return written ? classad_value(*written) : Json();
}

Json classad_value(std::string_view written) {
  std::optional<Json> literal = as_literal(written);
  return literal ? std::move(*literal) : Json(written);
}

}  // namespace gpufence
