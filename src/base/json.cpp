#include "base/json.h"

#include "base/text.h"

namespace gpufence {
namespace {

constexpr int kMaxDepth = 64;

// ASCII only, so that no C1 control character reaches a terminal.
std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

// With a callback to count for us, the library would search an array at the end of each object in it.
bool is_too_deep(std::string_view input) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < input.size() && depth <= kMaxDepth; i += input[i] == '\\' ? 2 : 1) {
    if (input[i] == '"') is_quoted = !is_quoted;
    if (!is_quoted && (input[i] == '[' || input[i] == '{')) ++depth;
    if (!is_quoted && (input[i] == ']' || input[i] == '}')) --depth;
  }
  return depth > kMaxDepth;
}

}  // namespace

Result<Json> parse_json(std::string_view input) {
  // The library would take it for the end, and pass over the rest.
  if (input.find('\0') != std::string_view::npos) return fail("not valid JSON: it holds a zero byte");
  if (is_too_deep(input)) return fail("the JSON is nested more than {} deep", kMaxDepth);
  try {
    // Json::parse would search all the earlier keys for each new one.
    return Json(nlohmann::json::parse(without_bom(input)));
  } catch (const Json::exception& error) {
    const auto parts = cut(error.what(), ']');  // drops "[json.exception.parse_error.101]"
    return fail("not valid JSON: {}", parts ? trim(parts->second) : error.what());
  }
}

std::string one_line(const Json& value) {
  return dump(value, -1);
}

std::string indented(const Json& value) {
  return dump(value, 2);
}

const Json& member(const Json& object, std::string_view key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::optional<std::string> string_in(const Json& value) {
  return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
}

std::optional<int64_t> integer_in(const Json& value) {
  if (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX) return std::nullopt;
  return value.is_number_integer() ? std::optional(value.get<int64_t>()) : std::nullopt;
}

std::optional<bool> boolean_in(const Json& value) {
  return value.is_boolean() ? std::optional(value.get<bool>()) : std::nullopt;
}

std::optional<double> number_in(const Json& value) {
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

std::optional<std::vector<std::string>> strings_in(const Json& value) {
  if (!value.is_array()) return std::nullopt;
  std::vector<std::string> strings;
  for (const Json& item : value) {
    if (!item.is_string()) return std::nullopt;
    strings.push_back(item.get<std::string>());
  }
  return strings;
}

Json string_or_null(const std::string& value) {
  return value.empty() ? Json() : Json(value);
}

}  // namespace gpufence
