// JSON through nlohmann/json. Its own accessors throw or abort on a value of another type, so read input only
// with the functions here. A loop over a value visits the elements of an array, the values of an object,
// nothing for null, and any other value itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#define JSON_NO_IO
#define JSON_USE_IMPLICIT_CONVERSIONS 0
#include <nlohmann/json.hpp>

#include "base/json_fwd.h"
#include "base/result.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(gpufence::Json& json, const std::optional<T>& value) {
    json = value ? gpufence::Json(*value) : gpufence::Json();
  }
};

namespace gpufence {

// Strict JSON, after any byte order mark, nested at most 64 deep. The keys of each object come sorted.
Result<Json> parse_json(std::string_view input);

// Bytes that are not UTF-8 become U+FFFD. No final newline.
std::string one_line(const Json& value);
std::string indented(const Json& value);

// Null where `object` is no object or has no such key.
const Json& member(const Json& object, std::string_view key);

// Each gives nothing for a value of another type.
std::optional<std::string> string_in(const Json& value);
std::optional<int64_t> integer_in(const Json& value);
std::optional<bool> boolean_in(const Json& value);
std::optional<double> number_in(const Json& value);
std::optional<std::vector<std::string>> strings_in(const Json& value);

// Null for an empty string.
Json string_or_null(const std::string& value);

}  // namespace gpufence
