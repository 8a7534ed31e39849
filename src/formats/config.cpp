#include "formats/config.h"

#include <array>

#include "base/duration.h"
#include "base/files.h"
#include "base/text.h"
#include "formats/config_files.h"

namespace gpufence {
namespace {

constexpr size_t kSizeLimit = size_t{1} << 20;

bool read_value(const TomlValue& value, bool& target) {
  target = value.boolean.value_or(target);
  return value.boolean.has_value();
}

bool read_value(const TomlValue& value, std::string& target) {
  target = value.string.value_or(target);
  return value.string.has_value();
}

// The words are in the order of the enumeration.
template <typename Choice>
bool read_choice(const TomlValue& value, std::initializer_list<std::string_view> words, Choice& target) {
  const auto* found = std::find(words.begin(), words.end(), lower(value.string.value_or("")));
  if (found != words.end()) target = static_cast<Choice>(found - words.begin());
  return found != words.end();
}

bool read_value(const TomlValue& value, Mode& target) {
  return read_choice(value, {"off", "report", "enforce"}, target);
}

bool read_value(const TomlValue& value, Guard& target) {
  return read_choice(value, {"off", "held", "all"}, target);
}

bool read_value(const TomlValue& value, std::vector<std::string>& target) {
  target = value.string ? std::vector{*value.string} : value.strings.value_or(target);
  return value.string || value.strings;
}

template <auto Member>
bool into(const TomlValue& value, Config& config) {
  return read_value(value, config.*Member);
}

bool read_gpus_per_user(const TomlValue& value, Config& config) {
  if (value.integer < 1) return false;
  config.limits.gpus_per_user = static_cast<size_t>(*value.integer);
  return true;
}

template <auto Member>
bool read_time_limit(const TomlValue& value, Config& config) {
  const int64_t seconds = parse_duration(value.string.value_or("")).value_or(0) / 1000;
  if (seconds > 0) config.limits.*Member = seconds;
  return seconds > 0;
}

struct Setting {
  std::string_view key;
  const char* expected;
  bool (*read)(const TomlValue&, Config&);
};

constexpr std::array kSettings{
    Setting{"mode", R"("off", "report" or "enforce")", into<&Config::mode>},
    Setting{"guard", R"("off", "held" or "all")", into<&Config::guard>},
    Setting{"guard_exempt_users", "a list of users' names in double quotes",
            into<&Config::guard_exempt_users>},
    Setting{"ssh.exempt_group", "a group's name in double quotes", into<&Config::ssh_exempt_group>},
    Setting{"containers.driver_libraries", "true or false", into<&Config::container_driver_libraries>},
    Setting{"limits.gpus_per_user", "a number from 1 up", read_gpus_per_user},
    Setting{"limits.time", R"(a duration in double quotes, such as "48h")", read_time_limit<&Limits::time_s>},
    Setting{"limits.idle", R"(a duration in double quotes, such as "2h")", read_time_limit<&Limits::idle_s>},
#define SETTING(key, member, expected) \
  Setting{key, expected,               \
          [](const TomlValue& value, Config& config) { return read_value(value, config.member[key]); }},
#include "scheduler_settings.inc"
#undef SETTING
};

const Setting* setting_named(std::string_view key) {
  for (const Setting& setting : kSettings) {
    if (setting.key == key) return &setting;
  }
  return nullptr;
}

// A slip in a key leaves either its table or its name as it was meant.
bool is_alike(std::string_view key, std::string_view other) {
  const auto parts = [](std::string_view whole) { return cut(whole, '.').value_or(std::pair("", whole)); };
  return parts(key).first == parts(other).first || parts(key).second == parts(other).second;
}

void read_setting(const TomlSetting& given, ConfigFile& file) {
  const std::string key = lower(join(given.key, "."));
  const Setting* setting = setting_named(key);
  if (setting == nullptr) {
    file.mistakes.push_back({given.line, text("there is no setting '{}'", key)});
    for (const std::string& known : setting_keys()) {
      if (is_alike(key, known)) file.values.try_emplace(known);
    }
  } else if (Config trial; !setting->read(given.value, trial)) {
    file.mistakes.push_back({given.line, text("{} must be {}", key, setting->expected)});
    file.values.try_emplace(key);
  } else {
    file.values[key] = given.value;
  }
}

ConfigFile unparsed(TomlMistake mistake) {
  ConfigFile file{.mistakes = {std::move(mistake)}, .is_parsed = false};
  for (const std::string& key : setting_keys()) file.values.try_emplace(key);
  return file;
}

}  // namespace

std::vector<std::string> setting_keys() {
  std::vector<std::string> keys;
  keys.reserve(kSettings.size());
  for (const Setting& setting : kSettings) keys.emplace_back(setting.key);
  return keys;
}

ConfigFile parse_config_file(std::string_view content) {
  const TomlDocument document = parse_toml(content);
  if (document.mistake) return unparsed(*document.mistake);
  ConfigFile file;
  for (const TomlSetting& given : document.settings) read_setting(given, file);
  return file;
}

std::vector<ConfigFile> read_config_files(const std::string& folder) {
  std::vector<ConfigFile> files;
  const auto read = [&](const std::string& name) {
    const Result<std::string> content = read_file(text("{}/{}", folder, name), kSizeLimit);
    if (!content && content.error().code == ENOENT) return;
    files.push_back(content ? parse_config_file(*content) : unparsed({0, content.error().message}));
    files.back().name = name;
  };
  read("config.toml");
  const Result<std::vector<std::string>> names = names_in(folder + "/config.d");
  if (!names) {
    files.emplace_back(unparsed({0, names.error().message})).name = "config.d";
    return files;
  }
  for (const std::string& name : *names) {
    if (lower(name).ends_with(".toml") && !name.starts_with('.')) read("config.d/" + name);
  }
  return files;
}

std::vector<Error> errors_in(const ConfigFile& file, const std::string& folder) {
  std::vector<Error> errors;
  for (const auto& [line, message] : file.mistakes) {
    const std::string place = line == 0 ? "" : text("{}/{}:{}: ", folder, file.name, line);
    errors.push_back(Error{place + message}.hint(text("'gpufence lint {}' says how to mend it", folder)));
  }
  return errors;
}

bool apply_setting(std::string_view key, const TomlValue& value, Config& config) {
  const Setting* setting = setting_named(key);
  return setting != nullptr && setting->read(value, config);
}

Result<Config> load_config(const std::string& folder) {
  Config config;
  for (const ConfigFile& file : read_config_files(folder)) {
    if (!file.mistakes.empty()) return errors_in(file, folder).front();
    for (const auto& [key, value] : file.values) apply_setting(key, value, config);
  }
  return config;
}

}  // namespace gpufence
