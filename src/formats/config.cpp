#include "formats/config.h"

#include <array>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/config_files.h"
#include "formats/toml.h"

namespace gpufence {
namespace {

constexpr size_t kSizeLimit = size_t{1} << 20;

bool read_value(const Json& value, bool& target) {
  target = boolean_in(value).value_or(target);
  return boolean_in(value).has_value();
}

bool read_value(const Json& value, std::string& target) {
  target = string_in(value).value_or(target);
  return string_in(value).has_value();
}

bool read_value(const Json& value, Mode& target) {
  const std::string word = lower(string_in(value).value_or(""));
  if (word != "off" && word != "report" && word != "enforce") return false;
  target = word == "off" ? Mode::off : word == "report" ? Mode::report : Mode::enforce;
  return true;
}

bool read_value(const Json& value, std::vector<std::string>& target) {
  std::vector<std::string> items;
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    if (!read_value(item, items.emplace_back())) return false;
  }
  target = std::move(items);
  return true;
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

Fault unknown_key(const Place& place, const std::string& key) {
  std::vector<std::string> known;
  known.reserve(kSettings.size());
  for (const Setting& setting : kSettings) known.emplace_back(setting.key);
  return {place, text("there is no setting '{}'", key), "the settings are: " + join(known, ", ")};
}

// A slip in a key leaves either its table or its name as it was meant.
bool is_alike(std::string_view key, std::string_view other) {
  const auto parts = [](std::string_view whole) { return cut(whole, '.').value_or(std::pair("", whole)); };
  return parts(key).first == parts(other).first || parts(key).second == parts(other).second;
}

void read_setting(const TomlSetting& given, const std::string& path, ConfigFile& file) {
  const TomlValue& written = given.value;
  const Json value = written.boolean  ? Json(written.boolean)
                     : written.string ? Json(written.string)
                                      : Json(written.strings);
  const std::string key = lower(join(given.key, "."));
  const auto* setting = std::find_if(kSettings.begin(), kSettings.end(),
                                     [&](const Setting& known) { return known.key == key; });
  if (setting == kSettings.end()) {
    file.faults.push_back(unknown_key({path, given.line}, key));
  } else if (Config trial; !setting->read(value, trial)) {
    file.faults.push_back(
        {{path, given.line}, text("{} must be {}", key, setting->expected), "correct or remove that line"});
  } else {
    file.values[key] = value;
    return;
  }
  for (const Setting& known : kSettings) {
    const bool may_be_meant = setting == kSettings.end() ? is_alike(key, known.key) : setting == &known;
    if (may_be_meant && member(file.values, known.key).is_null())
      file.values[std::string(known.key)] = nullptr;
  }
}

ConfigFile unparsed(Fault fault) {
  ConfigFile file{.faults = {std::move(fault)}, .is_parsed = false};
  for (const Setting& known : kSettings) file.values[std::string(known.key)] = nullptr;
  return file;
}

ConfigFile unreadable(const std::string& path, const Error& error) {
  return unparsed({{path, 0},
                   error.message,
                   "every user must be able to read gpufence's settings",
                   Fault::Kind::unreadable});
}

}  // namespace

ConfigFile parse_config_file(std::string_view content, const std::string& path) {
  const TomlDocument document = parse_toml(content, path);
  if (document.fault) return unparsed(*document.fault);
  ConfigFile file;
  for (const TomlSetting& given : document.settings) read_setting(given, path, file);
  return file;
}

std::vector<ConfigFile> read_config_files(const std::string& folder) {
  std::vector<ConfigFile> files;
  const auto read = [&](const std::string& name) {
    const std::string path = path_in(folder, name);
    const Result<std::string> content = read_file(path, kSizeLimit);
    if (!content && content.error().code == ENOENT) return;
    files.emplace_back(content ? parse_config_file(*content, path) : unreadable(path, content.error())).name =
        name;
  };
  read("config.toml");
  const std::string parts = path_in(folder, "config.d");
  const Result<std::vector<std::string>> names = names_in(parts);
  if (!names) {
    files.emplace_back(unreadable(parts, names.error())).name = "config.d";
    return files;
  }
  for (const std::string& name : *names) {
    if (lower(name).ends_with(".toml") && !name.starts_with('.')) read("config.d/" + name);
  }
  return files;
}

void apply_settings(const Json& values, Config& config) {
  for (const Setting& setting : kSettings) {
    if (!member(values, setting.key).is_null()) setting.read(member(values, setting.key), config);
  }
}

Result<Config> load_config(const std::string& folder) {
  Config config;
  for (const ConfigFile& file : read_config_files(folder)) {
    if (!file.faults.empty()) return file.faults.front().as_error();
    apply_settings(file.values, config);
  }
  return config;
}

}  // namespace gpufence
