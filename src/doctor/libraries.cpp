#include "doctor/libraries.h"

#include <link.h>
#include <sys/utsname.h>

#include <cstring>

#include "base/json.h"
#include "base/text.h"
#include "node/nvml_api.h"

extern "C" const ElfW(Ehdr) __ehdr_start;  // this program's own header, from the linker

namespace gpufence::doctor {
namespace {

// The driver's libcuda has tens of megabytes, and the toolkit's stub about a hundred kilobytes.
constexpr size_t kLargestStub = size_t{1} << 20;
constexpr size_t kLargestSettings = size_t{64} << 10;
constexpr const char* kEglVendorFolders = "/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d";
constexpr const char* kVulkanDriverFolders =
    "/etc/xdg/vulkan/icd.d:/etc/vulkan/icd.d:/usr/local/share/vulkan/icd.d:/usr/share/vulkan/icd.d";

size_t word_at(std::string_view bytes, size_t offset) {
  uint32_t number = 0;
  if (offset + sizeof number <= bytes.size()) std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

std::string_view string_at(std::string_view bytes, size_t offset) {
  const std::string_view rest = bytes.substr(std::min(offset, bytes.size()));
  return rest.substr(0, rest.find('\0'));
}

bool is_driver_version(std::string_view word) {
  const auto parts = split(word, '.');
  const auto is_number = [](std::string_view part) { return parse_number<unsigned>(part).has_value(); };
  return parts.size() > 1 && parts[0].size() >= 3 && std::all_of(parts.begin(), parts.end(), is_number);
}

// From a name such as libcuda.so.580.65.06, which Apptainer mounts on libcuda.so.1.
std::string version_of(const Root& root, const std::string& file) {
  const std::string_view name = root.original_name(file);
  const size_t suffix = name.find(".so.");
  const std::string_view version = suffix == std::string_view::npos ? "" : name.substr(suffix + 4);
  return std::string(is_driver_version(version) ? version : "");
}

// A library that does anything must open the driver's nodes, or load another that does.
bool is_stub(const Root& root, const Library& library) {
  if (has_text(library.file, "/stubs/")) return library.size > 0;
  if (library.size > kLargestStub) return false;
  const std::string content = root.read(library.file, kLargestStub).value_or("");
  return has_text(content, "cuInit") && !has_text(content, "/dev/nvidia") && !has_text(content, "dlopen");
}

// None where the loader would go on to the next place.
std::optional<Library> library_at(const Root& root, const std::string& path) {
  const std::optional<std::string> file = root.resolve(path);
  const auto status = root.status(path);
  if (!file || !status) return std::nullopt;
  Library library{.state = Library::State::broken, .path = path, .file = *file};
  if (!S_ISREG(status->st_mode)) return library;
  ElfW(Ehdr) header{};
  const std::optional<std::string> start = root.read(*file, sizeof header);
  if (!start) return std::nullopt;
  if (start->size() == sizeof header && start->starts_with(ELFMAG)) {
    std::memcpy(&header, start->data(), sizeof header);
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine)
      return std::nullopt;
    library.state = Library::State::usable;
    library.version = version_of(root, *file);
  }
  library.size = status->st_size;
  if (is_stub(root, library)) library.state = Library::State::stub;
  return library;
}

std::vector<std::string> default_folders() {
  utsname names{};
  uname(&names);
  const std::string machine = names.machine;
  const std::string debian = text("/lib/{}-linux-gnu", machine == "ppc64le" ? "powerpc64le" : machine);
  return {debian, "/usr" + debian, "/lib64", "/usr/lib64", "/lib", "/usr/lib"};
}

std::vector<std::string> json_files_in(const Root& root, std::string_view folders) {
  std::vector<std::string> files;
  for (const std::string_view folder : split(folders, ':')) {
    if (folder.empty()) continue;
    for (const std::string& name : root.names(folder)) {
      if (name.ends_with(".json")) files.push_back(text("{}/{}", folder, name));
    }
  }
  return files;
}

// The first of `files` that names one of NVIDIA's libraries, and the name that it gives.
std::pair<std::string, std::string> nvidia_vendor(const Root& root, const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    const Json vendor = parse_json(root.read(file, kLargestSettings).value_or("")).value_or({});
    std::string library = string_in(member(member(vendor, "ICD"), "library_path")).value_or("");
    if (!has_text(library, "_nvidia.so")) continue;
    if (has_text(library, "/") && !library.starts_with('/'))
      library.insert(0, text("{}/", parent_path(file)));
    return {file, library};
  }
  return {};
}

// Each entry of the list is a file, or a folder of them.
std::vector<std::string> files_among(const Root& root, std::string_view list) {
  std::vector<std::string> files;
  for (const std::string_view entry : split(list, ':')) {
    std::vector<std::string> inside = json_files_in(root, entry);
    if (inside.empty() && !entry.empty()) inside.emplace_back(entry);
    files.insert(files.end(), inside.begin(), inside.end());
  }
  return files;
}

// The files that an API's loader reads.
struct DriverFiles {
  std::optional<std::string> named;  // by a variable, in place of the search
  std::string searched;
  const char* usual;
  const char* library;
};

DriverFiles egl_files(const Environment& environment) {
  return {environment.get("__EGL_VENDOR_LIBRARY_FILENAMES"),
          environment.get("__EGL_VENDOR_LIBRARY_DIRS").value_or(kEglVendorFolders), kEglVendorFolders,
          "libEGL_nvidia.so.0"};
}

DriverFiles vulkan_files(const Environment& environment) {
  const auto value = [&](const char* name, const std::string& otherwise) {
    const std::string found = environment.get(name).value_or("");
    return found.empty() ? otherwise : found;
  };
  const std::string home = value("HOME", "");
  const std::string bases = join(
      {value("XDG_CONFIG_HOME", home + "/.config"), value("XDG_CONFIG_DIRS", "/etc/xdg"), "/etc",
       value("XDG_DATA_HOME", home + "/.local/share"), value("XDG_DATA_DIRS", "/usr/local/share:/usr/share")},
      ":");
  DriverFiles files{{}, value("VK_ADD_DRIVER_FILES", ""), kVulkanDriverFolders, "libGLX_nvidia.so.0"};
  for (const std::string_view base : split(bases, ':')) files.searched += text(":{}/vulkan/icd.d", base);
  if (std::string named = value("VK_DRIVER_FILES", value("VK_ICD_FILENAMES", "")); !named.empty())
    files.named = std::move(named);
  return files;
}

GraphicsDriver find_graphics_driver(const Root& root, const Environment& environment,
                                    const DriverFiles& where) {
  const std::vector<std::string> files = files_among(root, where.named.value_or(where.searched));
  const auto [file, named] = nvidia_vendor(root, files);
  GraphicsDriver driver{find_library(root, environment, named.empty() ? where.library : named), file};
  if (!file.empty()) return driver;
  driver.hidden_file = nvidia_vendor(root, json_files_in(root, where.usual)).first;
  const auto is_there = [&](const std::string& path) { return root.has(path); };
  if (where.named && !files.empty() && std::none_of(files.begin(), files.end(), is_there))
    driver.absent_file = files.front();
  return driver;
}

// A file that the loader would try.
struct Candidate {
  std::string path;
  std::optional<std::string> search_entry;
};

std::vector<Candidate> candidates(const Root& root, const Environment& environment, const std::string& name) {
  if (name.starts_with('/')) return {{name}};
  std::vector<Candidate> all;
  std::string search_path = environment.get("LD_LIBRARY_PATH").value_or("");
  std::replace(search_path.begin(), search_path.end(), ';', ':');
  for (const std::string_view entry : split(search_path, ':')) {
    if (!search_path.empty())
      all.push_back({text("{}/{}", entry.empty() ? "." : entry, name), std::string(entry)});
  }
  for (std::string& path : cached_paths(root.read("/etc/ld.so.cache", kDefaultFileLimit).value_or(""), name))
    all.push_back({std::move(path)});
  for (const std::string& folder : default_folders()) all.push_back({text("{}/{}", folder, name)});
  return all;
}

std::string conf_file_naming(const Root& root, std::string_view folder) {
  std::vector<std::string> files = root.names("/etc/ld.so.conf.d");
  std::erase_if(files, [](const std::string& name) { return !name.ends_with(".conf"); });
  for (std::string& name : files) name.insert(0, "/etc/ld.so.conf.d/");
  files.emplace_back("/etc/ld.so.conf");
  const std::optional<std::string> wanted = root.resolve(folder);
  for (const std::string& file : files) {
    const std::string content = root.read(file, kLargestSettings).value_or("");
    for (const std::string_view line : lines(content)) {
      const std::string_view entry = trim(line.substr(0, line.find('#')));
      if (entry.starts_with('/') && root.resolve(entry) == wanted) return file;
    }
  }
  return "";
}

// Only its version matters, and its name shows that.
Library find_nvml(const Root& root, const Environment& environment) {
  for (const auto& [path, entry] : candidates(root, environment, nvml::kLibrary)) {
    if (const std::optional<std::string> file = root.resolve(path))
      return {Library::State::usable, path, *file, version_of(root, *file), 0, entry};
  }
  return {};
}

}  // namespace

std::vector<std::string> cached_paths(std::string_view cache, std::string_view name) {
  constexpr size_t kOldHeader = 16, kOldEntry = 12, kHeader = 48, kEntry = 24;
  // Before glibc 2.32 a table in the older format came first.
  if (cache.starts_with("ld.so-1.7.0")) {
    const size_t end = (kOldHeader + kOldEntry * word_at(cache, 12) + 7) / 8 * 8;
    cache.remove_prefix(std::min(end, cache.size()));
  }
  std::vector<std::string> paths;
  if (!cache.starts_with("glibc-ld.so.cache1.1")) return paths;
  const size_t end = std::min(cache.size(), kHeader + kEntry * word_at(cache, 20));
  for (size_t entry = kHeader; entry + kEntry <= end; entry += kEntry) {
    if (string_at(cache, word_at(cache, entry + 4)) == name)
      paths.emplace_back(string_at(cache, word_at(cache, entry + 8)));
  }
  return paths;
}

Library find_library(const Root& root, const Environment& environment, const std::string& name) {
  for (const auto& [path, entry] : candidates(root, environment, name)) {
    std::optional<Library> library = library_at(root, path);
    if (!library) continue;
    library->search_entry = entry;
    if (!entry) library->conf_file = conf_file_naming(root, parent_path(path));
    return *library;
  }
  return {};
}

Libraries find_libraries(const Root& root, const Environment& environment, const std::string& kernel_driver) {
  Libraries libraries{.cuda = find_library(root, environment, kCudaLibrary),
                      .nvml = find_nvml(root, environment),
                      .unversioned_cuda = find_library(root, environment, "libcuda.so"),
                      .egl = find_graphics_driver(root, environment, egl_files(environment)),
                      .vulkan = find_graphics_driver(root, environment, vulkan_files(environment))};
  for (const char* name : kHipLibraries) {
    if (libraries.hip.state == Library::State::missing) libraries.hip = find_library(root, environment, name);
  }
  for (const Candidate& candidate : candidates(root, environment, kCudaLibrary)) {
    const Library other = library_at(root, candidate.path).value_or(Library{});
    if (other.state != Library::State::usable || other.version.empty() || other.version != kernel_driver)
      continue;
    libraries.drivers_folder = parent_path(other.path);
    break;
  }
  return libraries;
}

std::string driver_version_in(std::string_view content) {
  for (const std::string_view word : words(content.substr(0, content.find('\n')))) {
    if (is_driver_version(word)) return std::string(word);
  }
  return "";
}

}  // namespace gpufence::doctor
