// Checks gpufence's own settings.
#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "formats/config_files.h"
#include "lint/linters.h"
#include "lint/toml_fault.h"

namespace gpufence::lint {
namespace {

constexpr std::array kFiles{&kOwnConfig};

void look_further(const std::string& folder, SiteFiles& site) {
  if (real_path(folder).ends_with("gpufence/config.d"))
    site.paths[&kOwnConfig] = path_in(folder, "../config.d");
  const std::string path = path_in(folder, "config.toml");
  if (site[kOwnConfig].empty() && has_our_settings(path)) site.paths[&kOwnConfig] = path;
}

void report_mistakes(const ConfigFile& file, const std::string& path, Inspection& inspection) {
  for (const TomlMistake& mistake : file.mistakes) {
    Fault fault{{path, mistake.line},
                mistake.message,
                "correct or remove that line; the settings are: " + join(setting_keys(), ", ")};
    if (mistake.line == 0) {
      fault.fix = "every user must be able to read gpufence's settings";
      fault.kind = Fault::Kind::unreadable;
    } else if (!file.is_parsed) {
      fault = toml_fault(mistake, read_file(path).value_or(""), path);
    }
    inspection.keep(fault);
  }
}

// config.toml and config.d are read together, and a file of any other name alone.
void check(const SiteFiles& site, Inspection& inspection) {
  const std::string path = site[kOwnConfig];
  if (path.empty()) return;
  if (base_name(path) != "config.toml" && base_name(path) != "config.d") {
    const auto parse = [&](std::string_view content) {
      report_mistakes(parse_config_file(content), path, inspection);
      return std::nullopt;
    };
    inspection.keep(inspection.sources.read(path, {path, 0}, parse));
    return;
  }
  for (const ConfigFile& file : read_config_files(folder_of(path))) {
    inspection.other_files.push_back(path_in(folder_of(path), file.name));
    report_mistakes(file, inspection.other_files.back(), inspection);
  }
}

}  // namespace

// The container toolkit's file is called config.toml too, and shares no key with ours.
bool has_our_settings(const std::string& path) {
  const auto values = parse_config_file(read_file(path).value_or("")).values;
  Config config;
  return std::any_of(values.begin(), values.end(),
                     [&](const auto& given) { return apply_setting(given.first, given.second, config); });
}

constexpr KnownFile kOwnConfig{.names = "gpufence/config.toml gpufence/config.d",
                               .patterns = "gpufence/config.toml* config.d/*.toml*",
                               .usual = "/etc/gpufence/config.toml /etc/gpufence/config.d"};

constexpr Linter kOwnLinter{.files = kFiles,
                            .file_names = "gpufence/config.toml",
                            .in_help = "gpufence's own config.toml and config.d",
                            .look_further = look_further,
                            .check = check};

}  // namespace gpufence::lint
