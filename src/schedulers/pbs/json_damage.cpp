#include "schedulers/pbs/json_damage.h"

#include <array>

#include "base/text.h"

namespace gpufence {
namespace {

constexpr std::array<std::string_view, 7> kQuotes{"\"", "\u201c", "\u201d", "&quot;",
                                                  "'",  "\u2018", "\u2019"};
constexpr size_t kDoubleQuotes = 4;
constexpr std::string_view kPunctuation = "{}[],:";

// Reads on past each mistake, as its writer meant it.
class Scanner {
 public:
  explicit Scanner(Fault first) : place_{first.place.file, 0} { faults_.push_back(std::move(first)); }

  void scan_line(std::string_view rest) {
    ++place_.line;
    while (!(rest = trim(rest)).empty()) rest.remove_prefix(take_token(rest));
  }

  std::vector<Fault> take() { return std::move(faults_); }

 private:
  // Returns its length.
  size_t take_token(std::string_view rest) {
    if (is_in_comment_ || rest.starts_with("/*")) {
      note("JSON has no comments", "remove the comment");
      const size_t end = rest.find("*/");
      is_in_comment_ = end == std::string_view::npos;
      return is_in_comment_ ? rest.size() : end + 2;
    }
    if (rest.starts_with("//") || rest.starts_with('#')) {
      note("JSON has no comments", "remove the comment");
      return rest.size();
    }
    if (has_text(kPunctuation, rest.substr(0, 1))) {
      punctuation(rest[0]);
      return 1;
    }
    for (size_t i = 0; i < kQuotes.size(); ++i) {
      if (rest.starts_with(kQuotes[i])) return take_string(rest, i);
    }
    return take_word(rest);
  }

  size_t take_string(std::string_view rest, size_t opener) {
    value();
    note_if_pasted(kQuotes[opener]);
    if (kQuotes[opener] == "'") note("JSON has no single quotes", "use double quotes (\")");
    for (size_t at = kQuotes[opener].size(); at < rest.size(); at += rest[at] == '\\' ? 2 : 1) {
      for (size_t i = 0; i < kQuotes.size(); ++i) {
        if ((i < kDoubleQuotes) != (opener < kDoubleQuotes) || !rest.substr(at).starts_with(kQuotes[i]))
          continue;
        // A string that is properly quoted may hold other quotes.
        if (opener == 0 && i != 0 && !ends_item(rest.substr(at + kQuotes[i].size()))) continue;
        note_if_pasted(kQuotes[i]);
        return at + kQuotes[i].size();
      }
    }
    return rest.size();
  }

  static bool ends_item(std::string_view rest) { return has_text(",:]}", trim(rest).substr(0, 1)); }

  size_t take_word(std::string_view rest) {
    // One mark at a time: a no-break space has two bytes, the others three, and an entity five.
    for (const size_t length : {size_t{2}, size_t{3}, size_t{5}}) {
      const std::string_view mark = rest.substr(0, length);
      if (!looks_pasted(mark) || looks_pasted(mark.substr(1))) continue;
      note_if_pasted(mark);
      if (mark == "&#91;") punctuation('[');
      return mark == "```" ? rest.size() : mark.size();
    }
    const std::string_view word = rest.substr(0, rest.find_first_of("{}[],: \t\"\xc2\xe2", 1));
    if (word == "True" || word == "False" || word == "None")
      note("JSON does not spell True, False and None as Python does", "write true, false or null");
    if (static_cast<unsigned char>(word[0]) < 128) value();
    return word.size();
  }

  void value() {
    if (last_ == 'v') note("a comma is missing before this item", "add the comma");
    is_key_ = !open_.empty() && open_.back() == '{' && (last_ == '{' || last_ == ',');
    last_ = 'v';
  }

  void punctuation(char mark) {
    const bool closes = mark == '}' || mark == ']';
    if (last_ == ':' && (closes || mark == ','))
      note("a value is missing, as when a web page has lost the brackets of an empty list", "write [] there");
    if (last_ == ',' && closes)
      note("a comma stands before this closing bracket", "remove the comma after the last item");
    if (std::exchange(is_key_, false) && mark != ':') {
      note("an item has no key, as when a web page has lost the brackets of a list",
           "put [ and ] round the list, or write \"key\": value");
    }
    if (mark == '{' || mark == '[') {
      if (last_ == 'v') note("a comma is missing before this item", "add the comma");
      open_ += mark;
    }
    if (closes && !open_.empty()) open_.pop_back();
    last_ = closes ? 'v' : mark;
  }

  void note_if_pasted(std::string_view mark) {
    if (looks_pasted(mark)) add(syntax_fault(place_, "not valid JSON", "", mark));
  }
  void note(const char* cause, const char* fix) { add({place_, text("not valid JSON: {}", cause), fix}); }

  void add(Fault fault) {
    const auto is_told = [&](const Fault& known) { return has_text(known.fix, fault.fix); };
    if (std::any_of(faults_.begin(), faults_.end(), is_told)) return;
    for (Fault& known : faults_) {
      if (known.place.line != fault.place.line) continue;
      known.message += "; also" + fault.message.substr(fault.message.find_first_of(":;") + 1);
      known.fix += "; " + fault.fix;
      return;
    }
    faults_.push_back(std::move(fault));
  }

  std::vector<Fault> faults_;
  Place place_;
  std::string open_;     // the brackets that are still open
  char last_ = 0;        // a punctuation mark, or 'v' for the end of a value
  bool is_key_ = false;  // the last value stands where a key must
  bool is_in_comment_ = false;
};

}  // namespace

std::vector<Fault> with_other_damage(Fault first, std::string_view document) {
  Scanner scanner(std::move(first));
  for (const std::string_view line : lines(document)) scanner.scan_line(line);
  return scanner.take();
}

}  // namespace gpufence
