#include "formats/apptainer.h"

#include "base/text.h"

namespace gpufence {
namespace {

// Apptainer does not start with any other value. A comment after one is part of it.
std::optional<Fault> check_value(const std::string& key, std::string_view value, const Place& place) {
  const bool is_switch = key == "allow setuid" || key == "shared loop devices";
  if (is_switch ? value == "yes" || value == "no" : key != "max loop devices" || apptainer_number(value)) {
    return std::nullopt;
  }
  const char* wanted = is_switch ? "yes or no" : "a number";
  return syntax_fault(place, text("{} is {}, which is not {}", key, excerpt(value), wanted),
                      text("write {}, with nothing after it", wanted), value);
}

}  // namespace

std::vector<ApptainerLine> apptainer_lines(std::string_view content) {
  std::vector<ApptainerLine> found;
  int number = 0;
  for (const std::string_view line : lines(content)) {
    ++number;
    const auto parts = cut(line, '=');
    if (!parts || trim(parts->second).empty() || has_text(parts->first, "#")) continue;
    found.push_back({trim(parts->first), trim(parts->second), number});
  }
  return found;
}

ApptainerSetting ApptainerConfig::get(const std::string& key, const std::string& by_default) const {
  const auto found = settings.find(key);
  return found == settings.end() ? ApptainerSetting{by_default, 0} : found->second;
}

ApptainerConfig read_apptainer_config(const std::string& path, Sources& sources) {
  ApptainerConfig config;
  config.path = path;
  config.fault = sources.read(path, {path, 0}, [&](std::string_view content) -> std::optional<Fault> {
    for (const ApptainerLine& line : apptainer_lines(content)) {
      const std::string key(line.key);
      const std::string value(split(line.value, ',')[0]);
      if (!config.settings.emplace(key, ApptainerSetting{value, line.number}).second) continue;
      if (auto fault = check_value(key, value, {path, line.number})) return fault;
    }
    return std::nullopt;
  });
  return config;
}

std::optional<uint64_t> apptainer_number(std::string_view value) {
  for (const auto& [prefix, base] :
       {std::pair("0x", 16), std::pair("0o", 8), std::pair("0b", 2), std::pair("0", 8)}) {
    const auto digits = after_prefix(value, prefix);
    if (digits && !digits->empty()) return parse_number<uint64_t>(*digits, base);
  }
  return parse_number<uint64_t>(value);
}

}  // namespace gpufence
