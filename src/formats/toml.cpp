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

// toml++ 3.3 and 3.4 have undefined behaviour when they test a letter such as é for white space. They are
// sound for private-use characters, so each byte past ASCII passes through the library as one of those.
constexpr std::string_view kPrivateUse = "\xf4\x80";

std::string disguised(std::string_view input) {
  std::string output;
  for (const char c : input) {
    if ((c & 0x80) == 0)
      output += c;
    else
      output.append(kPrivateUse).append({(c & 0x40) == 0 ? '\x80' : '\x81', static_cast<char>(c & ~0x40)});
  }
  return output;
}

std::string plain(std::string_view input) {
  std::string output;
  while (!input.empty()) {
    const bool is_disguised = input.size() >= 4 && input.starts_with(kPrivateUse);
    output += is_disguised ? static_cast<char>(input[3] | (input[2] & 1) << 6) : input[0];
    input.remove_prefix(is_disguised ? 4 : 1);
  }
  return output;
}

TomlValue value_of(const toml::node& node) {
  TomlValue value{.boolean = node.value_exact<bool>(), .integer = node.value_exact<int64_t>()};
  if (const auto* string = node.as_string()) value.string = plain(string->get());
  const toml::array* array = node.as_array();
  if (array == nullptr || !(array->empty() || array->is_homogeneous<std::string>())) return value;
  value.strings.emplace();
  for (const toml::node& item : *array) value.strings->push_back(plain(item.as_string()->get()));
  return value;
}

void flatten(const toml::table& table, std::vector<std::string>& key, std::vector<TomlSetting>& settings) {
  for (const auto& [name, node] : table) {
    key.push_back(plain(name.str()));
    if (const auto* inner = node.as_table()) {
      flatten(*inner, key, settings);
    } else {
      settings.push_back({key, value_of(node), static_cast<int>(node.source().begin.line)});
    }
    key.pop_back();
  }
}

}  // namespace

TomlDocument parse_toml(std::string_view content) {
  int line = 0;
  for (const std::string_view written : lines(content)) {
    ++line;
    if (std::count(written.begin(), written.end(), '.') > kMaxDotsOnLine)
      return {.mistake = TomlMistake{line, "the line is too complex to read"}};
  }
  const toml::parse_result parsed = toml::parse(disguised(without_bom(content)));
  if (!parsed) {
    std::string reason = plain(parsed.error().description());
    if (reason.starts_with("Error")) reason[0] = 'e';
    return {.mistake = TomlMistake{static_cast<int>(parsed.error().source().begin.line),
                                   "not valid TOML: " + reason}};
  }
  TomlDocument document;
  std::vector<std::string> key;
  flatten(parsed.table(), key, document.settings);
  std::stable_sort(document.settings.begin(), document.settings.end(),
                   [](const TomlSetting& left, const TomlSetting& right) { return left.line < right.line; });
  return document;
}

}  // namespace gpufence
