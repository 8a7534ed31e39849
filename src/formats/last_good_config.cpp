#include "formats/last_good_config.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/trust.h"
#include "formats/config_files.h"

namespace gpufence {
namespace {

// {"schema": 1, "files": {"config.toml": {"mode": "off"}}}, with the values as in ConfigFile.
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
bool keep_copy(const ConfigPlaces& places, const std::string& content) {
  if (!write_copy(places.lasting, content))
    return static_cast<bool>(write_copy(places.until_reboot, content));
  unlink(path_in(places.until_reboot, kCopyName).c_str());
  return true;
}

Json files_in(const std::string& copy) {
  const Json record = parse_json(copy).value_or({});
  return integer_in(member(record, "schema")) == kSchema ? member(record, "files") : Json();
}

// Adds `file` to `files`, with what its faults hide taken from `earlier`.
void mend(const ConfigFile& file, const Json& earlier, Json& files) {
  if (file.is_parsed) {
    Json values = file.values;
    for (const auto& [key, value] : file.values.items()) {
      if (value.is_null()) values[key] = member(member(earlier, file.name), key);
    }
    files[file.name] = std::move(values);
    return;
  }
  const size_t before = files.size();
  for (const auto& [name, values] : earlier.items()) {
    if (name == file.name || name.starts_with(file.name + "/")) files[name] = values;
  }
  if (files.size() == before) files[file.name] = file.values;
}

}  // namespace

LastGoodConfig load_last_good_config(const ConfigPlaces& places) {
  const std::vector<ConfigFile> found = read_config_files(places.settings);
  Result<std::string> kept = read_copy(places.until_reboot);
  const std::string copy = kept ? kept.take() : read_copy(places.lasting).value_or("");
  LastGoodConfig result;
  if (found.empty() && copy.empty()) return result;

  for (const ConfigFile& file : found) {
    for (const Fault& fault : file.faults) result.faults.push_back(fault.as_error());
  }
  const Json earlier = result.faults.empty() ? Json() : files_in(copy);
  Json files = Json::object();
  for (const ConfigFile& file : found) mend(file, earlier, files);
  for (const Json& values : files) {
    apply_settings(values, result.config);
    for (const auto& [key, value] : values.items()) {
      std::erase(result.unknown, key);
      if (value.is_null()) result.unknown.push_back(key);
    }
  }

  const std::string content = one_line(Json{{"schema", kSchema}, {"files", std::move(files)}}) + "\n";
  result.is_copy_stale = content != copy && (geteuid() != 0 || !keep_copy(places, content));
  return result;
}

}  // namespace gpufence
