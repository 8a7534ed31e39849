#include "formats/json_text.h"

#include "base/json.h"
#include "base/text.h"

namespace gpufence {
namespace {

int line_ends_in(std::string_view input) {
  return static_cast<int>(std::count(input.begin(), input.end(), '\n'));
}

bool is_between_values(char c) {
  return has_text(" \t\r\n,:", std::string_view(&c, 1));
}

size_t value_length(std::string_view input) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < input.size(); ++i) {
    const char c = input[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (depth == 0 && is_between_values(c)) {
      return i;
    } else {
      in_string = c == '"';
      if (c == '[' || c == '{') ++depth;
      if (c == ']' || c == '}') --depth;
    }
  }
  return input.size();
}

// The values in `input`, which starts on `line`. An object's keys count as values.
std::vector<JsonText> values_in(std::string_view input, int line) {
  std::vector<JsonText> values;
  while (!input.empty()) {
    const size_t length = value_length(input);
    if (length > 0) values.push_back({input.substr(0, length), line});
    const std::string_view taken = input.substr(0, std::max<size_t>(length, 1));
    line += line_ends_in(taken);
    input.remove_prefix(taken.size());
  }
  return values;
}

std::vector<JsonText> values_inside(const JsonText& value, char opening) {
  if (!value.content.starts_with(opening)) return {};
  return values_in(value.content.substr(1, value.content.size() - 2), value.line);
}

size_t number_following(std::string_view message, std::string_view label) {
  const size_t at = message.find(label);
  if (at == std::string_view::npos) return 1;
  const std::string_view rest = message.substr(at + label.size());
  return parse_number<size_t>(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(1);
}

// What is wrong and what to do, from the last character that the parser read and the one before it.
std::optional<std::pair<const char*, const char*>> likely_cause(std::string_view read) {
  if (read.empty()) return std::nullopt;
  const char last = read.back();
  const std::string_view earlier = trim(read.substr(0, read.size() - 1));
  if (earlier.ends_with(':') && (last == ',' || last == '}' || static_cast<unsigned char>(last) > 127)) {
    return {
        {"a value is missing, as when a web page has lost the brackets of an empty list", "write [] there"}};
  }
  if (earlier.ends_with(',') && (last == ']' || last == '}')) {
    return {{"a comma stands before this closing bracket", "remove the comma after the last item"}};
  }
  if (last == '/' || last == '#') return {{"JSON has no comments", "remove the comment"}};
  if (last == '\'') return {{"JSON has no single quotes", "use double quotes (\")"}};
  return std::nullopt;
}

}  // namespace

JsonText JsonText::of_document(std::string_view document) {
  const std::vector<JsonText> values = values_in(document, 1);
  return values.empty() ? JsonText{} : values[0];
}

JsonText JsonText::member(std::string_view key) const {
  const std::vector<JsonText> values = values_inside(*this, '{');
  JsonText found;
  for (size_t i = 0; i + 1 < values.size(); i += 2) {
    if (string_in(parse_json(values[i].content).value_or({})) == key) found = values[i + 1];
  }
  return found;
}

std::vector<JsonText> JsonText::elements() const {
  return values_inside(*this, '[');
}

Fault json_fault(const Error& error, std::string_view document, const std::string& path) {
  const std::vector<std::string_view> all = lines(document);
  if (trim(without_bom(document)).empty())
    return {{path, 1}, "not valid JSON: the file is empty", "write a JSON object in it"};
  size_t line = number_following(error.message, " at line ");
  size_t column = number_following(error.message, ", column ");
  // Column 0 means that the line end before it was the last thing read.
  if (column == 0 || line > all.size()) {
    line = std::clamp<size_t>(line - 1, 1, all.size());
    column = all[line - 1].size();
  }
  const std::string_view evidence = all[line - 1];
  const Place place{path, static_cast<int>(line)};
  if (has_text(error.message, "end of input;")) {
    return {place, "not valid JSON: the file ends before its last bracket", "add the missing ] or }"};
  }
  const std::string_view read = document.substr(0, evidence.data() - document.data() + column);
  if (const auto cause = likely_cause(read); cause && !looks_pasted(evidence)) {
    return {place, text("not valid JSON: {}", cause->first), cause->second};
  }
  if (has_text(error.message, "expected ':'") && !looks_pasted(evidence)) {
    return {place, "not valid JSON: an item has no key, as when a web page has lost the brackets of a list",
            "put [ and ] round the list, or write \"key\": value"};
  }
  if (!has_text(error.message, " at line "))
    return {place, error.message, "check that this is the right file"};
  return syntax_fault(place, text("not valid JSON at column {} of {}", column, excerpt(trim(evidence))),
                      "check the quotes, commas and brackets here and at the end of the line above",
                      evidence);
}

}  // namespace gpufence
