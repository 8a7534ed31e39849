#include "schedulers/pbs/lint_json.h"

#include "base/json.h"
#include "base/text.h"

namespace gpufence {
namespace {

// The library reports no positions, so it reads through an iterator that notes how far it has come.
struct WatchedIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  const char** read_to;
  const char* at;

  char operator*() const { return *at; }
  WatchedIterator& operator++() {
    *read_to = at++;
    return *this;
  }
  bool operator==(const WatchedIterator& other) const { return at == other.at; }
};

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

std::vector<int> json_lines(std::string_view document, const std::vector<std::string>& keys) {
  using Event = nlohmann::json::parse_event_t;
  const char* read_to = document.data();
  const char* counted_to = read_to;
  int line = 1;
  std::vector<std::string> path;
  std::vector<int> found{0};
  const auto note = [&](int depth, Event event, nlohmann::json& parsed) {
    line += static_cast<int>(std::count(counted_to, read_to, '\n'));
    counted_to = read_to;
    path.resize(depth);
    if (event == Event::key) path.back() = parsed.get<std::string>();
    if (event == Event::key || event == Event::object_end || event == Event::array_end) return true;
    const size_t common = std::min(path.size(), keys.size());
    if (!std::equal(path.begin(), path.begin() + static_cast<ptrdiff_t>(common), keys.begin())) return true;
    if (path.size() <= keys.size()) found = {path.size() == keys.size() ? line : 0};
    if (path.size() == keys.size() + 1) found.push_back(line);
    return true;
  };
  std::ignore =
      nlohmann::json::parse(WatchedIterator{&read_to, document.data()},
                            WatchedIterator{&read_to, document.data() + document.size()}, note, false);
  return found;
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
