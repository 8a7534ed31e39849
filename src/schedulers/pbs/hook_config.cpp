#include "schedulers/pbs/hook_config.h"

#include <cstdlib>

#include "base/json.h"
#include "base/text.h"
#include "schedulers/pbs/job.h"
#include "schedulers/pbs/json_damage.h"
#include "schedulers/pbs/lint_json.h"

namespace gpufence {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 20;

bool is_device_number(std::string_view input) {
  return input == "*" || parse_number<uint32_t>(input);
}

std::optional<PbsDeviceRule> with_access(PbsDeviceRule rule, std::string_view access) {
  if (access.empty() || access.size() > 3 || access.find_first_not_of("rwm") != std::string_view::npos) {
    return std::nullopt;
  }
  // The kernel reads no further than an 'a', so "a *:* m" opens everything.
  rule.reads = rule.type == 'a' || has_text(access, "r");
  rule.writes = rule.type == 'a' || has_text(access, "w");
  return rule;
}

std::optional<PbsDeviceRule> kernel_rule(std::string_view entry) {
  const std::vector<std::string_view> parts = split(entry == "a" ? "a *:* rwm" : entry, ' ');
  if (parts.size() != 3 || parts[0].size() != 1 || !has_text("abc", parts[0])) return std::nullopt;
  const auto numbers = cut(parts[1], ':');
  if (!numbers || !is_device_number(numbers->first) || !is_device_number(numbers->second))
    return std::nullopt;
  return with_access({"", parts[0][0], std::string(numbers->first), std::string(numbers->second)}, parts[2]);
}

std::optional<PbsDeviceRule> parse_rule(const Json& entry) {
  if (const auto rule = string_in(entry)) return kernel_rule(trim(*rule));
  std::vector<std::string> parts;
  for (const Json& item : entry) parts.push_back(string_in(item).value_or(""));
  if (!entry.is_array() || parts.size() < 2 || parts.size() > 3) return std::nullopt;
  if (parts.size() == 3 && !is_device_number(parts[2])) return std::nullopt;
  PbsDeviceRule rule;
  rule.device = after_prefix(parts[0], "/dev/").value_or(parts[0]);
  if (parts.size() == 3) rule.minor = parts[2];
  return rule.device.empty() ? std::nullopt : with_access(rule, trim(parts[1]));
}

// The hook is Python, and tests these settings as Python does: even the string "false" is true.
bool is_truthy(const Json& value) {
  return boolean_in(value).value_or(false) || number_in(value).value_or(0) != 0 ||
         !string_in(value).value_or("").empty() || (value.is_structured() && !value.empty());
}

bool is_enabled(const Json& section, bool by_default) {
  if (is_truthy(member(section, "include_hosts"))) return true;
  return section.contains("enabled") ? is_truthy(member(section, "enabled")) : by_default;
}

// Unlike one_line, this leaves a curly quote as the reader of the file sees it.
std::string as_typed(const Json& entry) {
  if (!entry.is_array()) return entry.dump();
  std::vector<std::string> items;
  for (const Json& item : entry) items.push_back(as_typed(item));
  return text("[{}]", join(items, ", "));
}

std::optional<Fault> parse(std::string_view content, PbsHookConfig& config) {
  if (content.size() > kMaxBytes) return too_large(config.path, {config.path, 0}, kMaxBytes);
  const Result<Json> root = parse_json(content);
  if (!root) {
    std::vector<Fault> faults = with_other_damage(json_fault(root.error(), content, config.path), content);
    config.more_faults.assign(faults.begin() + 1, faults.end());
    return std::move(faults.front());
  }
  if (!root->is_object()) {
    return Fault{{config.path, json_lines(content, {}).front()},
                 "the file is not a JSON object",
                 "put the settings between { and }"};
  }
  const Json& devices = member(member(*root, "cgroup"), "devices");
  const bool hook_enabled = is_enabled(*root, true);
  config.discovers_gpus = !root->contains("discover_gpus") || is_truthy(member(*root, "discover_gpus"));
  config.devices_enabled = hook_enabled && is_enabled(devices, false);
  config.enabled_line = hook_enabled ? json_lines(content, {"cgroup", "devices", "enabled"}).front()
                                     : json_lines(content, {"enabled"}).front();
  const Json& allow = member(devices, "allow");
  const std::vector<int> allow_lines = json_lines(content, {"cgroup", "devices", "allow"});
  if (allow.is_array()) {
    for (size_t i = 0; i < allow.size(); ++i)
      config.allow.push_back({allow_lines[i + 1], as_typed(allow[i]), parse_rule(allow[i])});
  } else if (devices.contains("allow")) {
    config.allow.push_back({allow_lines.front(), as_typed(allow), std::nullopt});
  }
  return std::nullopt;
}

}  // namespace

PbsHookConfig read_pbs_hook_config(const std::string& path, Sources& sources) {
  PbsHookConfig config;
  config.path = path;
  config.fault =
      sources.read(path, {path, 0}, [&](std::string_view content) { return parse(content, config); });
  return config;
}

std::vector<std::string> pbs_hook_config_paths() {
  const char* chosen = std::getenv("PBS_CONF_FILE");
  const PbsConf settings(chosen != nullptr ? std::optional<std::string>(chosen) : std::nullopt);
  const auto home = settings.get("PBS_HOME");
  if (!home) return {};
  std::vector<std::string> paths;
  for (const char* name : {"pbs_cgroups.CF", "pbs_cgroups.json"}) {
    paths.push_back(text("{}/mom_priv/hooks/{}", settings.get("PBS_MOM_HOME").value_or(*home), name));
    paths.push_back(text("{}/server_priv/hooks/{}", *home, name));
  }
  return paths;
}

}  // namespace gpufence
