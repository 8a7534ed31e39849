#include "formats/pam.h"

#include <map>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

// A word, or all that stands between [ and ].
std::string_view take_token(std::string_view& rest) {
  rest = trim(rest);
  const bool bracketed = rest.starts_with('[');
  const size_t end = std::min(rest.find_first_of(bracketed ? "]" : " \t"), rest.size());
  const std::string_view token = rest.substr(0, end).substr(bracketed ? 1 : 0);
  rest.remove_prefix(std::min(end + 1, rest.size()));
  return token;
}

// The longest jump in a control such as "success=2 default=ignore".
int longest_jump(std::string_view control) {
  int longest = 0;
  for (const std::string_view piece : split(control, '=')) {
    const std::vector<std::string_view> parts = words(piece);
    if (!parts.empty()) longest = std::max(longest, parse_number<int>(parts[0]).value_or(0));
  }
  return longest;
}

class Reader {
 public:
  Reader(const std::string& path, Sources& sources, PamStack& stack)
      : folder_(folder_of(path)), sources_(sources), stack_(stack) {}

  // `only` is the one type of line that an include takes from the file, or empty for all.
  std::optional<Fault> read(const std::string& path, const Place& included_at, const std::string& only) {
    return sources_.read(path, included_at, [&](std::string_view content) -> std::optional<Fault> {
      std::string joined;
      Place place{path, 0};
      int number = 0;
      for (const std::string_view physical : lines(content)) {
        ++number;
        const std::string_view line = trim(physical.substr(0, physical.find('#')));
        if (line.empty()) continue;
        if (joined.empty()) place.line = number;
        joined += line;
        if (line.ends_with('\\') && !has_text(physical, "#")) {
          joined.back() = ' ';
        } else if (auto fault = parse(std::exchange(joined, {}), place, only)) {
          return fault;
        }
      }
      return std::nullopt;
    });
  }

 private:
  std::optional<Fault> parse(std::string_view rest, const Place& place, const std::string& only) {
    std::string type = lower(take_token(rest));
    if (type == "@include") return include(take_token(rest), place, only);
    if (type.starts_with('-')) type.erase(0, 1);
    if (!only.empty() && type != only) return std::nullopt;
    const std::string control = lower(take_token(rest));
    const std::string_view name = take_token(rest);
    if (has_text(control, "=") && has_text(name, "=") && !has_text(name, ".so")) {
      return Fault{place,
                   text("{} is taken for the module: the control has lost its brackets", excerpt(name)),
                   "put [ and ] round the control, as in [success=1 default=ignore]"};
    }
    if (const std::string start = type + control + std::string(name); looks_pasted(start)) {
      return syntax_fault(place, "this line is not a type, a control and a module", "retype it", start);
    }
    if (control == "include") return include(name, place, type);
    const bool can_be_skipped = in_skippable_substack_ || jumps_[type] > 0;
    const int jump = std::max(jumps_[type] - 1, longest_jump(control));
    std::optional<Fault> fault;
    if (control == "substack") {
      // From outside a substack counts as one line, and no jump leaves it.
      jumps_[type] = 0;
      const bool outer = std::exchange(in_skippable_substack_, can_be_skipped);
      fault = include(name, place, type);
      in_skippable_substack_ = outer;
    } else {
      stack_.modules.push_back(
          {place, type, std::string(base_name(name)), can_be_skipped, std::string(name)});
    }
    jumps_[type] = jump;
    return fault;
  }

  std::optional<Fault> include(std::string_view name, const Place& place, const std::string& only) {
    std::string path = sources_.locate(name, folder_);
    for (const char* folder : {"/etc/pam.d", "/usr/lib/pam.d", "/usr/etc/pam.d"}) {
      if (!sources_.is_copy() && is_absent(path)) path = sources_.locate(name, folder);
    }
    if (!is_absent(path)) return read(path, place, only);
    sources_.leave_out({place, text("{} was not read: it was not found", excerpt(name)),
                        text("put that file in {}", folder_)});
    return std::nullopt;
  }

  std::string folder_;
  Sources& sources_;
  PamStack& stack_;
  std::map<std::string, int> jumps_;  // by type: how many of the coming lines can be jumped over
  bool in_skippable_substack_ = false;
};

}  // namespace

PamStack read_pam_stack(const std::string& path, Sources& sources) {
  PamStack stack;
  stack.fault = Reader(path, sources, stack).read(path, {path, 0}, "");
  return stack;
}

}  // namespace gpufence
