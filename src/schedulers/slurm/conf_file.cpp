#include "schedulers/slurm/conf_file.h"

#include "base/text.h"

namespace gpufence {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

bool is_key_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
}

template <typename Predicate>
std::string_view take_while(std::string_view& rest, Predicate wanted) {
  size_t length = 0;
  while (length < rest.size() && wanted(rest[length])) ++length;
  const std::string_view taken = rest.substr(0, length);
  rest.remove_prefix(length);
  return taken;
}

std::string_view take_word(std::string_view& rest) {
  return take_while(rest, [](char c) { return !is_space(c); });
}

// Appends one physical line without its comment and escapes. True where the next line continues it.
bool append_unescaped(std::string_view line, std::string& joined) {
  for (size_t i = 0; i < line.size() && line[i] != '#'; ++i) {
    if (line[i] == '\\') {
      std::string_view after = line.substr(++i);
      const bool spaced = !take_while(after, is_space).empty();
      if (after.empty() || (spaced && after.starts_with('#'))) return true;
    }
    joined += line[i];
  }
  return false;
}

class LogicalLines {
 public:
  explicit LogicalLines(std::string_view content) : rest_(content) {}

  bool done() const { return rest_.empty(); }
  int next_number() const { return taken_ + 1; }

  // Lasts until the next call. Only a line with a backslash is copied.
  std::string_view next() {
    std::string_view line = physical();
    if (line.find('\\') == kNone) return line.substr(0, line.find('#'));
    joined_.clear();
    while (append_unescaped(line, joined_) && !done()) line = physical();
    return joined_;
  }

 private:
  std::string_view physical() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++taken_;
    return line;
  }

  std::string_view rest_;
  std::string joined_;
  int taken_ = 0;
};

// Slurm knows the word only at the very start of a line.
std::optional<std::string_view> included_name(std::string_view line) {
  constexpr std::string_view kWord = "include";
  if (line.size() <= kWord.size() || !is_space(line[kWord.size()])) return std::nullopt;
  if (!equals_ignoring_case(line.substr(0, kWord.size()), kWord)) return std::nullopt;
  return trim(line.substr(kWord.size()));
}

class Reader {
 public:
  Reader(const std::string& path, Sources& sources, const SlurmVisitor& visit)
      : folder_(folder_of(path)), visit_(visit), sources_(sources) {}

  std::optional<Fault> read(const std::string& path, const Place& included_at) {
    return sources_.read(path, included_at, [&](std::string_view content) { return parse(path, content); });
  }

 private:
  std::optional<Fault> parse(const std::string& path, std::string_view content) {
    std::optional<Fault> first;
    for (LogicalLines source(content); !source.done() && !stopped_ && !(first && sources_.refused());) {
      SlurmLine line{path, source.next_number(), source.next(), {}};
      std::optional<Fault> fault;
      if (const auto name = included_name(line.content)) {
        fault = include(std::string(*name), line.place());
      } else if (std::string_view rest = line.content = trim(line.content); !rest.empty()) {
        line.first = take_slurm_setting(rest).value_or(SlurmSetting{});
        if (line.first.is("ClusterName")) cluster_ = lower(line.first.value);
        if (line.first.is("DebugFlags")) globs_skipped_ = slurm_list_has(line.first.value, "GLOB_SILENCE");
        fault = visit_(line);
        stopped_ = fault.has_value();
      }
      if (fault && !first) first = std::move(fault);
    }
    return first;
  }

  std::optional<Fault> include(std::string name, const Place& place) {
    if (has_text(name, "*")) {
      if (globs_skipped_) return std::nullopt;
      return Fault{place, "Slurm does not expand * in an Include", "write one Include line for each file"};
    }
    if (words(name).size() != 1 || name.starts_with('"')) {
      return Fault{place, "Include takes one file name, without quotes", "write Include FILE"};
    }
    for (size_t at = name.find("%c"); at != kNone; at = name.find("%c", at + cluster_.size())) {
      if (cluster_.empty())
        return Fault{place, "%c is used before ClusterName is set", "move ClusterName above this line"};
      name.replace(at, 2, cluster_);
    }
    // A relative name starts from slurm.conf's folder, not from the including file's.
    return read(sources_.locate(name, folder_), place);
  }

  std::string folder_;
  const SlurmVisitor& visit_;
  Sources& sources_;
  std::string cluster_;
  bool globs_skipped_ = false;
  bool stopped_ = false;
};

}  // namespace

bool SlurmSetting::is(std::string_view name) const {
  return equals_ignoring_case(key, name);
}

std::optional<SlurmSetting> take_slurm_setting(std::string_view& rest) {
  std::string_view input = rest;
  take_while(input, is_space);
  const std::string_view key = take_while(input, is_key_character);
  take_while(input, is_space);
  if (has_text("-*+/", input.substr(0, 1)) && !input.empty()) input.remove_prefix(1);
  if (key.empty() || !input.starts_with('=')) return std::nullopt;
  input.remove_prefix(1);
  take_while(input, is_space);
  if (input.empty()) return std::nullopt;
  const size_t close = input[0] == '"' ? input.find('"', 1) : kNone;
  const bool quoted = close != kNone && (close + 1 == input.size() || is_space(input[close + 1]));
  const std::string_view value = quoted ? input.substr(1, close - 1) : take_word(input);
  rest = quoted ? input.substr(close + 1) : input;
  return SlurmSetting{key, value};
}

std::optional<std::string_view> SlurmLine::value(std::string_view key) const {
  std::optional<std::string_view> found;
  for (std::string_view rest = content; const auto setting = take_slurm_setting(rest);) {
    if (setting->is(key)) found = setting->value;
  }
  return found;
}

std::optional<Fault> read_slurm_file(const std::string& path, Sources& sources, const SlurmVisitor& visit) {
  return Reader(path, sources, visit).read(path, {path, 0});
}

std::optional<bool> slurm_boolean(std::string_view value) {
  if (slurm_list_has("yes,true,up,1", value)) return true;
  if (slurm_list_has("no,false,down,0", value)) return false;
  return std::nullopt;
}

std::optional<uint64_t> slurm_count(std::string_view value) {
  const auto number = parse_number<uint32_t>(take_while(value, [](char c) { return c >= '0' && c <= '9'; }));
  if (!number || value.empty()) return number;
  const std::string suffix = lower(value);
  const size_t power = std::string_view("kmg").find(suffix[0]);
  const std::string_view unit = std::string_view(suffix).substr(1);
  if (power == kNone || !(unit.empty() || unit == "b" || unit == "ib")) return std::nullopt;
  uint64_t count = *number;
  for (size_t i = 0; i <= power; ++i) count *= unit == "b" ? 1000 : 1024;
  return count;
}

bool slurm_list_has(std::string_view list, std::string_view item) {
  for (const std::string_view piece : split(list, ',')) {
    if (equals_ignoring_case(trim(piece), item)) return true;
  }
  return false;
}

bool has_cgroup_task_plugin(std::string_view task_plugin) {
  if (has_text(lower(task_plugin), "none")) return false;
  return slurm_list_has(task_plugin, "task/cgroup") || slurm_list_has(task_plugin, "cgroup");
}

}  // namespace gpufence
