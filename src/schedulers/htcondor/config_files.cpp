#include "schedulers/htcondor/config_files.h"

#include <regex.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"
#include "schedulers/htcondor/conditions.h"

namespace gpufence {
namespace {

using Truth = CondorConditions::Truth;

constexpr size_t kNone = std::string_view::npos;
constexpr const char* kExcludedNames = R"(^[.#]|~$|\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved)$)";

struct Line {
  std::string content;
  int number;
};

// Trimmed and joined, without comments and blank lines.
std::vector<Line> logical_lines(std::string_view content) {
  std::vector<Line> joined;
  bool continued = false;
  int number = 0;
  for (std::string_view line : lines(content)) {
    ++number;
    line = trim(line);
    if (line.starts_with('#') || (line.empty() && !continued)) continue;
    if (!continued) joined.push_back({"", number});
    continued = line.ends_with('\\');
    joined.back().content.append(line.substr(0, line.size() - (continued ? 1 : 0)));
  }
  return joined;
}

// name [options] operation value
struct Statement {
  std::string name;
  std::string_view options;
  std::string_view operation;  // "=", ":", "@=", "+=", or "+" with a separator such as "+,="
  std::string_view value;
};

std::optional<Statement> parse_statement(std::string_view line) {
  if (line.starts_with('@')) line.remove_prefix(1);
  const size_t end = line.find_first_of("=:");
  if (end == kNone) return std::nullopt;
  const size_t name_end = line.find_first_of(" \t=:");
  const size_t start = line[end] == '=' ? std::min(end, line.find_first_of("@+", name_end)) : end;
  return Statement{std::string(line.substr(0, name_end)), trim(line.substr(name_end, start - name_end)),
                   line.substr(start, end + 1 - start), trim(line.substr(end + 1))};
}

bool is_valid_name(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/';
  });
}

bool uses_gpus_template(std::string_view templates) {
  std::string names;
  int depth = 0;
  for (const char c : templates) {
    if (c == '(') ++depth;
    names += depth == 0 ? c : ' ';
    if (c == ')') --depth;
  }
  return contains(condor_list(lower(names)), "gpus");
}

class Reader {
 public:
  Reader(CondorMacros& macros, Sources& sources, std::string folder)
      : macros_(macros), sources_(sources), folder_(std::move(folder)) {}

  std::optional<Fault> read_all(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      if (auto fault = read_once(path, {path, 0})) return fault;
    }
    // A local file may name further files, and another folder.
    for (const char* setting :
         {"LOCAL_CONFIG_DIR", "LOCAL_CONFIG_FILE", "LOCAL_CONFIG_FILE", "LOCAL_CONFIG_DIR"}) {
      if (auto fault = read_named_by(setting)) return fault;
    }
    return std::nullopt;
  }

 private:
  std::optional<Fault> read_named_by(std::string_view setting) {
    const auto value = macros_.get(setting);
    if (!value || !is_new(text("{}={}", setting, value->content))) return std::nullopt;
    if (value->content.ends_with('|'))
      return leave_out(value->place, value->content, "commands are never run");
    const auto required = macros_.get("REQUIRE_LOCAL_CONFIG_FILE");
    const bool expected =
        setting == "LOCAL_CONFIG_FILE" && !(required && lower(required->content) == "false");
    for (const std::string& name : condor_list(value->content)) {
      const std::string path = locate(name, folder_);
      if (!is_absent(path)) {
        if (auto fault = read_once(path, value->place)) return fault;
      } else if (expected || has_text(name, "$")) {
        leave_out(value->place, name, "it was not found");
      }
    }
    return std::nullopt;
  }

  // A name that starts with a macro we cannot expand, such as $(ETC)/x, can still be found in a copy.
  std::string locate(const std::string& name, const std::string& folder) const {
    return sources_.locate(name.starts_with('$') ? "/" + name : name, folder);
  }

  bool is_new(const std::string& item) {
    if (contains(seen_, item)) return false;
    seen_.push_back(item);
    return true;
  }

  std::optional<Fault> leave_out(const Place& place, std::string_view what, std::string_view why) {
    sources_.leave_out(
        {place, text("{} was not read: {}", excerpt(what), why),
         "on the node, run condor_config_val -writeconfig:file condor_config, and lint that file"});
    return std::nullopt;
  }

  std::optional<Fault> read_once(const std::string& path, const Place& named_at) {
    if (!is_new(path)) return std::nullopt;
    if (!exists(path + "/.")) return read(path, named_at, true);
    const auto names = names_in(path);
    if (!names) return leave_out(named_at, path, errno_text(names.error().code));
    for (const std::string& name : included_names(*names)) {
      const std::string file = path_in(path, name);
      if (exists(file + "/.") || is_absent(file)) continue;
      if (auto fault = read(file, named_at, true)) return fault;
    }
    return std::nullopt;
  }

  std::vector<std::string> included_names(std::vector<std::string> names) const {
    const auto chosen = macros_.get("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP");
    if (chosen && chosen->content.empty()) return names;
    regex_t pattern;
    const auto compiles = [&](const char* source) {
      return regcomp(&pattern, source, REG_EXTENDED | REG_NOSUB) == 0;
    };
    if (!(chosen && compiles(chosen->content.c_str())) && !compiles(kExcludedNames)) return names;
    std::erase_if(
        names, [&](const std::string& name) { return regexec(&pattern, name.c_str(), 0, nullptr, 0) == 0; });
    regfree(&pattern);
    return names;
  }

  std::optional<Fault> read(const std::string& path, const Place& included_at, bool certain) {
    return sources_.read(path, included_at,
                         [&](std::string_view content) { return parse(path, content, certain); });
  }

  std::optional<Fault> parse(const std::string& path, std::string_view content, bool certain) {
    const std::vector<Line> all = logical_lines(content);
    CondorConditions conditions;
    for (auto line = all.begin(); line != all.end(); ++line) {
      const Place place{path, line->number};
      const Result<bool> is_condition = conditions.take(line->content, macros_);
      if (!is_condition)
        return Fault{place, is_condition.error().message, "write if, elif, else, endif in that order"};
      if (*is_condition || conditions.in_force() == Truth::no || trim(line->content).empty()) continue;
      auto statement = parse_statement(line->content);
      if (!statement && line->content.starts_with('[')) continue;
      if (!statement) {
        return syntax_fault(place, text("{} is not NAME = value", excerpt(line->content)),
                            "add the =, start a comment with #, or end the line above with \\",
                            line->content);
      }
      std::string body;
      if (statement->operation == "@=") {
        const std::string end = text("@{}", statement->value);
        for (++line; line != all.end() && line->content != end; ++line) body += line->content + "\n";
        if (line == all.end())
          return Fault{place, text("the value never ends with {}", excerpt(end)), "add that line"};
        statement->value = trim(body);
      }
      if (auto fault = apply(*statement, place, certain && conditions.in_force() == Truth::yes)) return fault;
    }
    if (conditions.all_closed()) return std::nullopt;
    return Fault{{path, all.back().number}, "an if has no endif", "add endif"};
  }

  std::optional<Fault> apply(const Statement& statement, const Place& place, bool certain) {
    const std::string keyword = statement.operation == ":" ? lower(statement.name) : "";
    if (keyword == "include") return include(statement, place, certain);
    if (keyword == "error" || keyword == "warning") return std::nullopt;
    if (keyword == "use") {
      if (lower(statement.options) == "feature" &&
          uses_gpus_template(macros_.expand(statement.value).content)) {
        macros_.assign("MACHINE_RESOURCE_INVENTORY_GPUs",
                       {"condor_gpu_discovery -properties", place, certain});
      }
      return std::nullopt;
    }
    const CondorValue name = macros_.expand(statement.name);
    if (!name.certain) return std::nullopt;
    if (!is_valid_name(name.content)) {
      return syntax_fault(place, text("{} is not a valid name", excerpt(name.content)),
                          "use letters, digits, _ and . only", name.content);
    }
    std::string value(statement.value);
    if (statement.operation.starts_with('+')) {
      value = text("$({}) {}{}", name.content, statement.operation.substr(1, statement.operation.size() - 2),
                   value);
    }
    if (macros_.assign(name.content, {value, place, certain})) return std::nullopt;
    return Fault{place, text("{} has grown too large to read", name.content), "check what is added to it"};
  }

  std::optional<Fault> include(const Statement& statement, const Place& place, bool certain) {
    const std::vector<std::string> options = condor_list(lower(statement.options));
    const bool is_command =
        contains(options, "command") || contains(options, "output") || statement.value.ends_with('|');
    const bool is_cached = contains(options, "into");
    const CondorValue name = macros_.expand(is_cached ? words(statement.options).back() : statement.value);
    const std::string path = locate(name.content, folder_of(place.file));
    if (is_command && (!is_cached || is_absent(path)))
      return leave_out(place, statement.value, "commands are never run");
    if (is_absent(path)) {
      if (!name.certain || !certain) return leave_out(place, name.content, "it was not found");
      if (contains(options, "ifexist") || contains(options, "ifexists")) return std::nullopt;
    }
    return read(path, place, certain);
  }

  CondorMacros& macros_;
  Sources& sources_;
  std::string folder_;
  std::vector<std::string> seen_;
};

void set_defaults(CondorMacros& macros, const std::string& folder, bool for_this_node) {
  macros.assign("IsLinux", {"true"});
  macros.assign("IsWindows", {"false"});
  macros.assign("BASE_CGROUP", {"htcondor"});
  macros.assign("STARTER_HIDE_GPU_DEVICES", {"true"});
  macros.assign("STARTD_DETECT_GPUS", {"-properties $(GPU_DISCOVERY_EXTRA)"});
  std::array<char, 256> host{};
  if (!for_this_node || gethostname(host.data(), host.size() - 1) != 0) return;
  macros.assign("HOSTNAME", {std::string(split(host.data(), '.')[0])});
  if (folder.starts_with('/')) macros.assign("CONFIG_ROOT", {folder});
}

}  // namespace

CondorConfig read_condor_config(const std::vector<std::string>& paths, Sources& sources) {
  CondorConfig config;
  const std::string folder = paths.empty() ? "." : folder_of(paths[0]);
  set_defaults(config.settings, folder, !sources.is_copy());
  config.fault = Reader(config.settings, sources, folder).read_all(paths);
  return config;
}

std::optional<std::string> find_condor_config() {
  const char* chosen = std::getenv("CONDOR_CONFIG");
  if (chosen != nullptr && exists(chosen)) return chosen;
  for (const char* path : {"/etc/condor/condor_config", "/usr/local/etc/condor_config"}) {
    if (exists(path)) return path;
  }
  return std::nullopt;
}

std::vector<std::string> condor_list(std::string_view value) {
  std::vector<std::string> items;
  for (const std::string_view piece : split(value, ',')) {
    for (const std::string_view word : words(piece)) items.emplace_back(word);
  }
  return items;
}

}  // namespace gpufence
