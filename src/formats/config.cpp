#include "formats/config.h"

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "formats/toml.h"

namespace gpufence {
namespace {

constexpr size_t kSizeLimit = size_t{1} << 20;

bool read_value(const Json& value, bool& target) {
  target = value.boolean().value_or(target);
  return value.boolean().has_value();
}

bool read_value(const Json& value, std::string& target) {
  target = value.string().value_or(target);
  return value.string().has_value();
}

bool read_value(const Json& value, Mode& target) {
  const std::string word = lower(value.string().value_or(""));
  if (word != "off" && word != "report" && word != "enforce") return false;
  target = word == "off" ? Mode::off : word == "report" ? Mode::report : Mode::enforce;
  return true;
}

bool read_value(const Json& value, std::vector<std::string>& target) {
  target.clear();
  if (value.type() != Json::Type::array) return read_value(value, target.emplace_back());
  return std::all_of(value.items().begin(), value.items().end(),
                     [&](const Json& item) { return read_value(item, target.emplace_back()); });
}

template <auto Member>
bool into(const Json& value, Config& config) {
  return read_value(value, config.*Member);
}

struct Setting {
  std::string_view key;
  const char* expected;
  bool (*read)(const Json&, Config&);
};

constexpr std::array kSettings{
    Setting{"mode", R"("off", "report" or "enforce")", into<&Config::mode>},
    Setting{"slurm.allocation_shell", "true or false", into<&Config::slurm_allocation_shell>},
    Setting{"ssh.exempt_group", "a group's name in double quotes", into<&Config::ssh_exempt_group>},
    Setting{"condor.next_wrapper", "a path in double quotes, or a list of a path and its arguments",
            into<&Config::condor_wrapper>},
    Setting{"containers.driver_libraries", "true or false", into<&Config::container_driver_libraries>},
};

Error unknown_key(const std::string& place, const std::string& key) {
  std::vector<std::string> known;
  known.reserve(kSettings.size());
  for (const Setting& setting : kSettings) known.emplace_back(setting.key);
  return fail("{}: there is no setting '{}'", place, key).hint("the settings are: " + join(known, ", "));
}

Result<void> read_config_file(const std::string& path, Config& config) {
  Result<std::string> file = read_file(path, kSizeLimit);
  if (!file && file.error().code == ENOENT) return {};
  const TomlDocument document = parse_toml(TRY(std::move(file)), path);
  if (document.fault) return document.fault->as_error();
  for (const TomlSetting& given : document.settings) {
    const std::string key = lower(join(given.key, "."));
    const std::string place = text("{}:{}", path, given.line);
    const auto* setting = std::find_if(kSettings.begin(), kSettings.end(),
                                       [&](const Setting& known) { return known.key == key; });
    if (setting == kSettings.end()) return unknown_key(place, key);
    if (!setting->read(given.value, config)) return fail("{}: {} must be {}", place, key, setting->expected);
  }
  return {};
}

}  // namespace

Result<Config> load_config(const std::string& folder) {
  Config config;
  TRY(read_config_file(folder + "/config.toml", config));
  const std::vector<std::string> extras = TRY(names_in(folder + "/config.d"));
  for (const std::string& name : extras) {
    if (lower(name).ends_with(".toml") && !name.starts_with('.')) {
      TRY(read_config_file(text("{}/config.d/{}", folder, name), config));
    }
  }
  return config;
}

}  // namespace gpufence
