#include "base/json.h"

#define JSON_NO_IO
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace gpufence {

struct JsonLibrary {
  static Json read(const nlohmann::json& source) {
    if (source.is_boolean()) return source.get<bool>();
    if (source.is_number_unsigned() && source.get<uint64_t>() > INT64_MAX) return source.get<double>();
    if (source.is_number_integer()) return source.get<int64_t>();
    if (source.is_number()) return source.get<double>();
    if (source.is_string()) return source.get<std::string>();
    if (source.is_null()) return {};
    Json value = source.is_array() ? Json::array() : Json::object();
    for (auto item = source.begin(); item != source.end(); ++item) {
      if (source.is_object()) value.keys_.push_back(item.key());
      value.items_.push_back(read(*item));
    }
    return value;
  }

  static nlohmann::ordered_json write(const Json& value) {
    switch (value.type_) {
      case Json::Type::null:
        return nullptr;
      case Json::Type::boolean:
        return value.integer_ != 0;
      case Json::Type::integer:
        return value.integer_;
      case Json::Type::real:
        return value.real_;
      case Json::Type::string:
        return value.string_;
      case Json::Type::array:
      case Json::Type::object:
        break;
    }
    const bool is_array = value.type_ == Json::Type::array;
    auto target = is_array ? nlohmann::ordered_json::array() : nlohmann::ordered_json::object();
    for (size_t i = 0; i < value.items_.size(); ++i) {
      (is_array ? target[i] : target[value.keys_[i]]) = write(value.items_[i]);
    }
    return target;
  }

  // ASCII only, so that no C1 control character reaches a terminal.
  static std::string dump(const Json& value, int indent) {
    return write(value).dump(indent, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
  }
};

Json Json::array() {
  Json value;
  value.type_ = Type::array;
  return value;
}

Json Json::object() {
  Json value;
  value.type_ = Type::object;
  return value;
}

Json Json::string_or_null(const std::string& value) {
  return value.empty() ? Json() : Json(value);
}

Result<Json> Json::parse(std::string_view input) {
  // The library would take it for the end, and pass over the rest.
  if (input.find('\0') != std::string_view::npos) return fail("not valid JSON: it holds a zero byte");
  struct TooDeep {};
  const auto limit_depth = [](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    if (depth > kMaxDepth) throw TooDeep{};
    return true;
  };
  try {
    return JsonLibrary::read(nlohmann::json::parse(without_bom(input), limit_depth));
  } catch (const TooDeep&) {
    return fail("the JSON is nested more than {} deep", kMaxDepth);
  } catch (const nlohmann::json::exception& error) {
    const auto parts = cut(error.what(), ']');  // drops "[json.exception.parse_error.101]"
    return fail("not valid JSON: {}", parts ? trim(parts->second) : error.what());
  }
}

std::string Json::one_line() const {
  return JsonLibrary::dump(*this, -1);
}

std::string Json::indented() const {
  return JsonLibrary::dump(*this, 2);
}

Json& Json::set(std::string key, Json value) {
  const size_t at = std::find(keys_.begin(), keys_.end(), key) - keys_.begin();
  if (at == keys_.size()) {
    keys_.push_back(std::move(key));
    items_.emplace_back();
  }
  items_[at] = std::move(value);
  return *this;
}

Json& Json::push(Json value) {
  items_.push_back(std::move(value));
  return *this;
}

std::optional<bool> Json::boolean() const {
  return type_ == Type::boolean ? std::optional(integer_ != 0) : std::nullopt;
}

std::optional<int64_t> Json::integer() const {
  return type_ == Type::integer ? std::optional(integer_) : std::nullopt;
}

std::optional<double> Json::number() const {
  if (type_ == Type::integer) return static_cast<double>(integer_);
  return type_ == Type::real ? std::optional(real_) : std::nullopt;
}

std::optional<std::string> Json::string() const {
  return type_ == Type::string ? std::optional(string_) : std::nullopt;
}

const Json& Json::operator[](std::string_view key) const {
  static const Json kNull;
  const size_t at = std::find(keys_.begin(), keys_.end(), key) - keys_.begin();
  return at < keys_.size() ? items_[at] : kNull;
}

}  // namespace gpufence
