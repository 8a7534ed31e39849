#include "container/host.h"

#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "node/landlock_notice.h"

namespace gpufence::container {
namespace {

constexpr int kAnswerLimitMs = 30'000;

std::optional<FileFacts> look_at(const std::string& path) {
  struct stat status {};
  std::array<char, PATH_MAX> real{};
  if (stat(path.c_str(), &status) != 0 || realpath(path.c_str(), real.data()) == nullptr) return std::nullopt;
  return FileFacts{real.data(), status.st_mode, status.st_gid, static_cast<size_t>(status.st_size)};
}

Words paths_in(const std::string& folder) {
  Words paths = names_in(folder).value_or({});
  for (std::string& path : paths) path = text("{}/{}", folder, path);
  return paths;
}

}  // namespace

std::optional<std::string> Host::find(const std::string& program) const {
  const std::string search_path = environment.get("PATH").value_or("/usr/bin:/bin");
  const bool is_path = has_text(program, "/");
  for (const std::string_view place : split(search_path, ':')) {
    const std::optional<FileFacts> file =
        look(is_path || place.empty() ? program : text("{}/{}", place, program));
    if (file && S_ISREG(file->mode) && (file->mode & 0111) != 0) return file->real_path;
  }
  return std::nullopt;
}

std::vector<CdiDevice> Host::cdi_devices() const {
  std::vector<CdiDevice> devices;
  for (const char* place : {"/etc/cdi", "/var/run/cdi"}) {
    for (const std::string& path : list(place)) {
      if (!path.ends_with(".json") && !path.ends_with(".yaml")) continue;
      for (CdiDevice& device : parse_cdi(read(path))) {
        std::erase_if(devices, [&](const CdiDevice& earlier) { return earlier.name == device.name; });
        devices.push_back(std::move(device));
      }
    }
  }
  return devices;
}

Host this_host() {
  return {geteuid(),
          Environment::current(),
          look_at(".").value_or(FileFacts{"/"}).real_path,
          look_at,
          [](const std::string& path) { return read_file(path).value_or(""); },
          paths_in,
          [](const Words& command) { return output_of(command, kAnswerLimitMs).value_or(""); },
          is_in_landlock_fence(),
          getegid(),
          find_hold};
}

}  // namespace gpufence::container
