#include "formats/last_good_config.h"

#include "base/files.h"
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
  const Json record = Json::parse(copy).value_or({});
  return record["schema"].integer() == kSchema ? record["files"] : Json();
}

// Adds `file` to `files`, with what its faults hide taken from `earlier`.
void mend(const ConfigFile& file, const Json& earlier, Json& files) {
  if (file.is_parsed) {
    Json values = file.values;
    for (const std::string& key : file.values.keys()) {
      if (values[key].is_null()) values.set(key, earlier[file.name][key]);
    }
    files.set(file.name, std::move(values));
    return;
  }
  const size_t before = files.keys().size();
  for (const std::string& name : earlier.keys()) {
    if (name == file.name || name.starts_with(file.name + "/")) files.set(name, earlier[name]);
  }
  if (files.keys().size() == before) files.set(file.name, file.values);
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
  for (const Json& values : files.items()) {
    apply_settings(values, result.config);
    for (const std::string& key : values.keys()) {
      std::erase(result.unknown, key);
      if (values[key].is_null()) result.unknown.push_back(key);
    }
  }

  const std::string content =
      Json::object().set("schema", kSchema).set("files", std::move(files)).one_line() + "\n";
  result.is_copy_stale = content != copy && (geteuid() != 0 || !keep_copy(places, content));
  return result;
}

}  // namespace gpufence
