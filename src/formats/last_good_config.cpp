#include "formats/last_good_config.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/trust.h"
#include "formats/config_files.h"

namespace gpufence {
namespace {

// {"schema": 1, "files": {"config.toml": {"mode": "off"}}}, with null for a value that is unknown.
constexpr const char* kCopyName = "settings.json";
constexpr int kSchema = 1;

Result<std::string> read_copy(const std::string& folder) {
  return read_trusted(TRY(open_trusted(folder)).get(), folder, kCopyName, kDefaultFileLimit);
}

Result<void> write_copy(const std::string& folder, const std::string& content) {
  TRY(make_directories(folder, 0755));
  return replace_file(TRY(open_trusted(folder)).get(), kCopyName, content, 0644);
}

// Where there is a copy in `until_reboot`, it is the newer one.
void keep_copy(const ConfigPlaces& places, const std::string& content) {
  if (!write_copy(places.lasting, content))
    return static_cast<void>(write_copy(places.until_reboot, content));
  unlink(text("{}/{}", places.until_reboot, kCopyName).c_str());
}

Json files_in(const std::string& copy) {
  const Json record = parse_json(copy).value_or({});
  return integer_in(member(record, "schema")) == kSchema ? member(record, "files") : Json();
}

Json as_json(const TomlValue& value) {
  if (value.boolean) return *value.boolean;
  if (value.integer) return *value.integer;
  return value.string ? Json(*value.string) : Json(value.strings);
}

// Adds `file` to `files`, with what its mistakes hide taken from `earlier`.
void mend(const ConfigFile& file, const Json& earlier, Json& files) {
  const size_t before = files.size();
  for (const auto& [name, values] : earlier.items()) {
    if (!file.is_parsed && (name == file.name || name.starts_with(file.name + "/"))) files[name] = values;
  }
  if (files.size() > before) return;
  Json values = Json::object();
  for (const auto& [key, value] : file.values) {
    const Json given = as_json(value);
    values[key] = given.is_null() ? member(member(earlier, file.name), key) : given;
  }
  files[file.name] = values;
}

}  // namespace

LastGoodConfig load_last_good_config(const ConfigPlaces& places) {
  const std::vector<ConfigFile> found = read_config_files(places.settings);
  Result<std::string> kept = read_copy(places.until_reboot);
  const std::string copy = kept ? kept.take() : read_copy(places.lasting).value_or("");
  LastGoodConfig result;
  if (found.empty() && copy.empty()) return result;

  for (const ConfigFile& file : found) {
    for (const Error& error : errors_in(file, places.settings)) result.faults.push_back(error);
  }
  const Json earlier = result.faults.empty() ? Json() : files_in(copy);
  Json files = Json::object();
  for (const ConfigFile& file : found) mend(file, earlier, files);
  for (const Json& values : files) {
    for (const auto& [key, value] : values.items()) {
      std::erase(result.unknown, key);
      if (!apply_setting(key, {boolean_in(value), string_in(value), strings_in(value), integer_in(value)},
                         result.config))
        result.unknown.push_back(key);
    }
  }

  const std::string content = one_line(Json{{"schema", kSchema}, {"files", std::move(files)}}) + "\n";
  if (content != copy && geteuid() == 0) keep_copy(places, content);
  return result;
}

}  // namespace gpufence
