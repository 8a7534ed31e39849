// A JSON value. nlohmann/json reads and writes it, in json.cpp alone, because that header takes several
// seconds to compile wherever it is included.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace gpufence {

class Json {
 public:
  enum class Type { null, boolean, integer, real, string, array, object };
  static constexpr int kMaxDepth = 64;

  Json() = default;
  Json(std::nullptr_t) {}
  Json(bool value) : type_(Type::boolean), integer_(value ? 1 : 0) {}
  template <std::integral T>
  Json(T value) : type_(Type::integer), integer_(static_cast<int64_t>(value)) {}
  Json(double value) : type_(Type::real), real_(value) {}
  Json(std::string value) : type_(Type::string), string_(std::move(value)) {}
  Json(std::string_view value) : Json(std::string(value)) {}
  Json(const char* value) : Json(std::string(value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename T>
  Json(const std::vector<T>& values) : type_(Type::array), items_(values.begin(), values.end()) {}

  static Json array();
  static Json object();
  // Null for an empty string.
  static Json string_or_null(const std::string& value);
  // Strict JSON, after any byte order mark, nested at most kMaxDepth deep.
  static Result<Json> parse(std::string_view input);

  // Bytes that are not UTF-8 become U+FFFD. No final newline.
  std::string one_line() const;
  std::string indented() const;

  // Objects keep their keys in the order in which they were first set.
  Json& set(std::string key, Json value);
  Json& push(Json value);

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::null; }
  std::optional<bool> boolean() const;
  std::optional<int64_t> integer() const;
  std::optional<double> number() const;
  std::optional<std::string> string() const;
  // An array's elements, or an object's values in the order of keys(). Empty for anything else.
  const std::vector<Json>& items() const { return items_; }
  const std::vector<std::string>& keys() const { return keys_; }
  // Null where this is no object or has no such key.
  const Json& operator[](std::string_view key) const;

 private:
  friend struct JsonLibrary;

  Type type_ = Type::null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string string_;
  std::vector<Json> items_;
  std::vector<std::string> keys_;
};

}  // namespace gpufence
