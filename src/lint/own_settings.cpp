// Checks gpufence's own settings.
#include <algorithm>
#include <array>

#include "base/files.h"
#include "formats/config_files.h"
#include "lint/linters.h"

namespace gpufence::lint {
namespace {

constexpr std::array kFiles{&kOwnConfig};

void look_further(const std::string& folder, SiteFiles& site) {
  if (real_path(folder).ends_with("gpufence/config.d"))
    site.paths[&kOwnConfig] = path_in(folder, "../config.d");
  const std::string path = path_in(folder, "config.toml");
  if (site[kOwnConfig].empty() && has_our_settings(path)) site.paths[&kOwnConfig] = path;
}

// config.toml and config.d are read together, and a file of any other name alone.
void check(const SiteFiles& site, Inspection& inspection) {
  const std::string path = site[kOwnConfig];
  if (path.empty()) return;
  if (base_name(path) != "config.toml" && base_name(path) != "config.d") {
    const auto parse = [&](std::string_view content) {
      for (const Fault& fault : parse_config_file(content, path).faults) inspection.keep(fault);
      return std::nullopt;
    };
    inspection.keep(inspection.sources.read(path, {path, 0}, parse));
    return;
  }
  for (const ConfigFile& file : read_config_files(folder_of(path))) {
    inspection.other_files.push_back(path_in(folder_of(path), file.name));
    for (const Fault& fault : file.faults) inspection.keep(fault);
  }
}

}  // namespace

// The container toolkit's file is called config.toml too, and shares no key with ours.
bool has_our_settings(const std::string& path) {
  const Json values = parse_config_file(read_file(path).value_or(""), path).values;
  return std::any_of(values.begin(), values.end(), [](const Json& value) { return !value.is_null(); });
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
