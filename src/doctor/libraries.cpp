#include "doctor/libraries.h"

#include <link.h>
#include <sys/utsname.h>

#include <cstring>

#include "base/json.h"
#include "base/text.h"

extern "C" const ElfW(Ehdr) __ehdr_start;  // this program's own header, from the linker

namespace gpufence::doctor {
namespace {

// The driver's libcuda has tens of megabytes, and the toolkit's stub about a hundred kilobytes.
constexpr size_t kLargestStub = size_t{1} << 20;
constexpr const char* kEglVendorFolders = "/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d";

size_t number_at(std::string_view bytes, size_t offset) {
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

// The first of libglvnd's vendor files that names NVIDIA's library, and the name that it gives.
std::pair<std::string, std::string> nvidia_vendor(const Root& root, const std::vector<std::string>& files) {
  constexpr size_t kLargestFile = size_t{64} << 10;
  for (const std::string& file : files) {
    const Json vendor = parse_json(root.read(file, kLargestFile).value_or("")).value_or({});
    const std::string library = string_in(member(member(vendor, "ICD"), "library_path")).value_or("");
    if (has_text(library, "libEGL_nvidia")) return {file, library};
  }
  return {};
}

std::vector<std::string> egl_vendor_files(const Root& root, const Environment& environment) {
  if (const auto named = environment.get("__EGL_VENDOR_LIBRARY_FILENAMES")) {
    const auto files = split(*named, ':');
    return {files.begin(), files.end()};
  }
  return json_files_in(root, environment.get("__EGL_VENDOR_LIBRARY_DIRS").value_or(kEglVendorFolders));
}

}  // namespace

std::vector<std::string> cached_paths(std::string_view cache, std::string_view name) {
  constexpr size_t kOldHeader = 16, kOldEntry = 12, kHeader = 48, kEntry = 24;
  // Before glibc 2.32 a table in the older format came first.
  if (cache.starts_with("ld.so-1.7.0")) {
    const size_t end = (kOldHeader + kOldEntry * number_at(cache, 12) + 7) / 8 * 8;
    cache.remove_prefix(std::min(end, cache.size()));
  }
  std::vector<std::string> paths;
  if (!cache.starts_with("glibc-ld.so.cache1.1")) return paths;
  const size_t end = std::min(cache.size(), kHeader + kEntry * number_at(cache, 20));
  for (size_t entry = kHeader; entry + kEntry <= end; entry += kEntry) {
    if (string_at(cache, number_at(cache, entry + 4)) == name)
      paths.emplace_back(string_at(cache, number_at(cache, entry + 8)));
  }
  return paths;
}

Library find_library(const Root& root, const Environment& environment, const std::string& name) {
  std::string search_path = environment.get("LD_LIBRARY_PATH").value_or("");
  std::replace(search_path.begin(), search_path.end(), ';', ':');
  for (const std::string_view entry : split(search_path, ':')) {
    if (search_path.empty()) break;
    if (auto library = library_at(root, text("{}/{}", entry.empty() ? "." : entry, name))) {
      library->search_entry = entry;
      return *library;
    }
  }
  std::vector<std::string> paths =
      cached_paths(root.read("/etc/ld.so.cache", kDefaultFileLimit).value_or(""), name);
  for (const std::string& folder : default_folders()) paths.push_back(text("{}/{}", folder, name));
  for (const std::string& path : paths) {
    if (auto library = library_at(root, path)) return *library;
  }
  return {};
}

Libraries find_libraries(const Root& root, const Environment& environment) {
  const std::string egl = "libEGL_nvidia.so.0";
  Libraries libraries{find_library(root, environment, "libcuda.so.1"),
                      find_library(root, environment, "libnvidia-ml.so.1")};
  const auto [file, named] = nvidia_vendor(root, egl_vendor_files(root, environment));
  libraries.egl_vendor_file = file;
  libraries.egl = named.starts_with('/') ? library_at(root, named).value_or(Library{})
                                         : find_library(root, environment, egl);
  if (file.empty())
    libraries.hidden_egl_vendor_file = nvidia_vendor(root, json_files_in(root, kEglVendorFolders)).first;
  return libraries;
}

std::string driver_version_in(std::string_view content) {
  for (const std::string_view word : words(content.substr(0, content.find('\n')))) {
    if (is_driver_version(word)) return std::string(word);
  }
  return "";
}

}  // namespace gpufence::doctor
