#include "formats/toml.h"

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 64
// toml++ asserts on some malformed input that it goes on to report properly.
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include "base/text.h"

namespace gpufence {
namespace {

// toml++ recurses once for each part of a dotted key, with no limit of its own.
constexpr ptrdiff_t kMaxDotsOnLine = 1000;

Json value_of(const toml::node& node) {
  if (const auto* value = node.as_string()) return value->get();
  if (const auto* value = node.as_integer()) return value->get();
  if (const auto* value = node.as_floating_point()) return value->get();
  if (const auto* value = node.as_boolean()) return value->get();
  Json result;
  if (const auto* array = node.as_array()) {
    result = Json::array();
    for (const toml::node& item : *array) result.push(value_of(item));
  } else if (const auto* table = node.as_table()) {
    result = Json::object();
    for (const auto& [key, item] : *table) result.set(std::string(key.str()), value_of(item));
  }
  return result;
}

void flatten(const toml::table& table, std::vector<std::string>& key, std::vector<TomlSetting>& settings) {
  for (const auto& [name, node] : table) {
    key.emplace_back(name.str());
    if (const auto* inner = node.as_table()) {
      flatten(*inner, key, settings);
    } else {
      settings.push_back({key, value_of(node), static_cast<int>(node.source().begin.line)});
    }
    key.pop_back();
  }
}

}  // namespace

TomlDocument parse_toml(std::string_view content, const std::string& path) {
  TomlDocument document;
  const std::vector<std::string_view> all = lines(content);
  for (size_t i = 0; i < all.size(); ++i) {
    if (std::count(all[i].begin(), all[i].end(), '.') <= kMaxDotsOnLine) continue;
    document.fault = Fault{{path, static_cast<int>(i + 1)}, "the line is too complex to read", "split it"};
    return document;
  }
  const toml::parse_result parsed = toml::parse(content);
  if (!parsed) {
    const size_t line = parsed.error().source().begin.line;
    std::string reason(parsed.error().description());
    if (reason.starts_with("Error")) reason[0] = 'e';
    document.fault = syntax_fault({path, static_cast<int>(line)}, "not valid TOML: " + reason,
                                  "write key = value, with text in straight quotes, and each key once",
                                  line - 1 < all.size() ? all[line - 1] : "");
    return document;
  }
  std::vector<std::string> key;
  flatten(parsed.table(), key, document.settings);
  std::stable_sort(document.settings.begin(), document.settings.end(),
                   [](const TomlSetting& left, const TomlSetting& right) { return left.line < right.line; });
  return document;
}

}  // namespace gpufence
