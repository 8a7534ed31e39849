// The driver's libraries that the process would load, against the driver in the kernel.
#include "base/files.h"
#include "base/quote.h"
#include "base/text.h"
#include "doctor/checks.h"

namespace gpufence::doctor {
namespace {

using State = Library::State;

const Library* libcuda_that_is(const Case& seen, State state) {
  const bool matches = seen.libraries && seen.needs_libcuda() && seen.libraries->cuda.state == state;
  return matches ? &seen.libraries->cuda : nullptr;
}

std::string place_of(const Library& library) {
  return text("the loader picks {}{}{}", library.path,
              library.file == library.path ? "" : " -> " + library.file,
              library.search_entry        ? " through LD_LIBRARY_PATH"
              : library.conf_file.empty() ? ""
                                          : " through " + library.conf_file);
}

Remedy leave_out(const Case& seen, const std::string& entry) {
  const std::string search_path = seen.variable("LD_LIBRARY_PATH").value_or("");
  std::vector<std::string> kept;
  for (const std::string_view other : split(search_path, ':')) {
    if (other != entry) kept.emplace_back(other);
  }
  return {Actor::user, "take that folder out of the search path",
          kept.empty() ? "unset LD_LIBRARY_PATH" : "export LD_LIBRARY_PATH=" + shell_word(join(kept, ":"))};
}

// For a library that only comes ahead of the driver's own, which is there too.
std::vector<Remedy> ways_to_reorder(const Case& seen, const Library& library) {
  const std::string& right = seen.libraries->drivers_folder;
  const std::string_view folder = parent_path(library.path);
  if (right.empty() || right == folder || library.conf_file.empty()) return {};
  const std::string rest = seen.variable("LD_LIBRARY_PATH").value_or("");
  std::vector<Remedy> remedies{
      {Actor::administrator, text("take {} out of {}, and then", folder, library.conf_file), "ldconfig"}};
  // That does not help where the driver's folder lacks the name.
  if (!seen.is_whole_node && &library != &seen.libraries->unversioned_cuda) {
    remedies.insert(remedies.begin(),
                    {Actor::user, "put the driver's own folder first",
                     "export LD_LIBRARY_PATH=" + shell_word(rest.empty() ? right : right + ":" + rest)});
  }
  return remedies;
}

// The ways to have the loader pick the driver's own file instead of `library`.
std::vector<Remedy> ways_to_replace(const Case& seen, const Library& library, const Remedy& on_the_node) {
  const bool was_bound = library.path.starts_with("/.singularity.d/libs");
  std::vector<Remedy> remedies = ways_to_reorder(seen, library);
  if (!remedies.empty()) return remedies;
  if (library.search_entry && !was_bound) remedies.push_back(leave_out(seen, *library.search_entry));
  if (seen.container == "apptainer" && !was_bound) {
    remedies.push_back({Actor::user, "start the container with --nv, or before starting it",
                        "export APPTAINER_NV=1 SINGULARITY_NV=1"});
  }
  if (seen.container == "other") {
    remedies.push_back({Actor::user, "start the container with the node's driver libraries",
                        "gpufence container RUNTIME ARGS..."});
  }
  if (remedies.empty() || seen.container == "other") remedies.push_back(on_the_node);
  return remedies;
}

Remedy install(const Case& seen, std::string_view what) {
  return {Actor::administrator,
          text("install {} of driver {} on the node, and then", what, seen.kernel_driver), "ldconfig"};
}

std::vector<unsigned> numbers_of(std::string_view version) {
  std::vector<unsigned> numbers;
  for (const std::string_view part : split(version, '.'))
    numbers.push_back(parse_number<unsigned>(part).value_or(0));
  return numbers;
}

// Empty where it fits.
std::string why_it_does_not_fit(const Case& seen, const Library& library) {
  const int status = &library == &seen.libraries->cuda ? cuda_status(seen) : 0;
  if (&library == &seen.libraries->nvml && seen.nvml_is_refused)
    return "the module refuses a library of another release, and nvmlInit gave error 18";
  if (status == kCudaMismatch) return "CUDA does not accept this pair, and cuInit gave error 803";
  if (status == kCudaNoCompat)
    return "a compat library does not work on this card, and cuInit gave error 804";
  if (library.state != State::usable || library.version.empty() || seen.kernel_driver.empty() ||
      library.version == seen.kernel_driver)
    return "";
  if (!has_text(library.file, "/compat")) {
    return "the two must be of one release: the driver was upgraded without a reboot, or this is a stray "
           "copy";
  }
  if (numbers_of(library.version) < numbers_of(seen.kernel_driver))
    return "a compat library works only with an older kernel module (CUDA error 803)";
  const auto is_consumers = [](const Gpu& gpu) {
    return gpu.reachable && (has_text(gpu.model, "GeForce") || has_text(gpu.model, "TITAN"));
  };
  const bool is_refused = std::any_of(seen.node.gpus.begin(), seen.node.gpus.end(), is_consumers);
  return is_refused ? "a compat library does not work on GeForce cards (CUDA error 804)" : "";
}

struct GraphicsApi {
  const char* name;
  const char* library;
  const char* folder;
  const char* variable;                 // that names the files
  const char* more_of_file;             // what its files need besides the library's name
  std::array<const char*, 5> requests;  // starts of the variables that show that a program will use it
};

constexpr GraphicsApi kEgl{"EGL",
                           "libEGL_nvidia.so.0",
                           "glvnd/egl_vendor.d",
                           "__EGL_VENDOR_LIBRARY_FILENAMES",
                           "",
                           {"MUJOCO_GL=egl", "PYOPENGL_PLATFORM=egl",
                            "EGL_DEVICE_ID=", "MUJOCO_EGL_DEVICE_ID=", "__EGL_VENDOR_LIBRARY_"}};
constexpr GraphicsApi kVulkan{"Vulkan",
                              "libGLX_nvidia.so.0",
                              "vulkan/icd.d",
                              "VK_DRIVER_FILES",
                              R"(,"api_version":"1.3.0")",
                              {"VK_DRIVER_FILES=", "VK_ICD_FILENAMES=", "VK_ADD_DRIVER_FILES=",
                               "VK_LOADER_DRIVERS_SELECT=", "WGPU_BACKEND=vulkan"}};

bool asks_for(const Case& seen, const GraphicsApi& api) {
  const auto& entries = seen.process.environment.entries();
  return std::any_of(entries.begin(), entries.end(), [&](const std::string& entry) {
    return std::any_of(api.requests.begin(), api.requests.end(),
                       [&](const char* start) { return entry.starts_with(start); });
  });
}

// Older Vulkan loaders know only the other name.
std::string line_naming(const GraphicsApi& api, const std::string& word) {
  return text("export {}={}{}", api.variable, word, &api == &kVulkan ? " VK_ICD_FILENAMES=" + word : "");
}

// Whatever the vendor, the loader then has no driver at all.
Outcome driver_file_absent(const GraphicsApi& api, const GraphicsDriver& driver) {
  if (driver.absent_file.empty()) return {};
  return Diagnosis{Severity::warning,
                   text("{} finds no driver", api.name),
                   text("a variable names {}, which does not exist", driver.absent_file),
                   "that variable takes the place of the loader's own search",
                   {{Actor::user, "let the loader search",
                     text("unset {}{}", api.variable, &api == &kVulkan ? " VK_ICD_FILENAMES" : "")}}};
}

Outcome graphics_driver_missing(const Case& seen, const GraphicsApi& api, const GraphicsDriver& driver) {
  if (!seen.computes_with(Runtime::cuda)) return driver_file_absent(api, driver);
  const Library& library = driver.library;
  const bool is_asked_for = asks_for(seen, api);
  const bool is_stale =
      !library.version.empty() && !seen.kernel_driver.empty() && library.version != seen.kernel_driver;
  const bool has_library = library.state == State::usable;
  const bool has_file = !driver.file.empty();
  // A node for computing often has neither, and most jobs never miss them.
  if ((has_library && has_file && (!is_stale || !is_asked_for)) ||
      (!has_library && !has_file && !is_asked_for))
    return {};
  Diagnosis found{
      is_asked_for ? Severity::warning : Severity::note, text("{} cannot use NVIDIA's GPUs", api.name), "",
      text("without both NVIDIA's library and the file that names it, {} fails or draws in software",
           api.name)};
  if (!driver.hidden_file.empty()) {
    found.evidence = text("a variable turns its loader away from {}", driver.hidden_file);
    found.remedies = {{Actor::user, "name the file", line_naming(api, shell_word(driver.hidden_file))}};
  } else if (has_library && !has_file) {
    const std::string own = text("~/nvidia-{}.json", lower(api.name));
    found.evidence = text("no file in {} names {}", api.folder, library.path);
    found.remedies = {
        {Actor::user, "write one of your own",
         text(R"(echo '{{"file_format_version":"1.0.0","ICD":{{"library_path":"{}"{}}}}}' >{}; {})",
              api.library, api.more_of_file, own, line_naming(api, own))}};
  } else {
    found.evidence =
        library.state == State::missing
            ? text("the loader finds no {}", has_file ? "library by the name in " + driver.file : api.library)
            : text("{}, which is {}", place_of(library),
                   has_library ? "not of driver " + seen.kernel_driver : "not a library");
    found.remedies = ways_to_replace(seen, library, install(seen, text("the {} library", api.name)));
  }
  if (!driver.absent_file.empty())
    found.evidence += text("; a variable names {}, which does not exist", driver.absent_file);
  return found;
}

}  // namespace

Outcome libcuda_missing(const Case& seen) {
  const Library* cuda = libcuda_that_is(seen, State::missing);
  if (cuda == nullptr) return {};
  return Diagnosis{Severity::error, "the loader finds no libcuda.so.1",
                   "it is not in LD_LIBRARY_PATH, in /etc/ld.so.cache or in the default folders",
                   "it comes with the node's driver, not with a toolkit, a Python package or an image",
                   ways_to_replace(seen, *cuda, install(seen, "the CUDA library"))};
}

Outcome libcuda_empty(const Case& seen) {
  const Library* cuda = libcuda_that_is(seen, State::broken);
  if (cuda == nullptr) return {};
  return Diagnosis{Severity::error,
                   cuda->size == 0 ? "libcuda.so.1 is an empty file" : "libcuda.so.1 is not a library",
                   text("{}, which has {}", place_of(*cuda), counted(cuda->size, "byte")),
                   "an image made from a GPU container keeps empty files where the driver's were mounted",
                   ways_to_replace(seen, *cuda, install(seen, "the CUDA library"))};
}

Outcome libcuda_stub(const Case& seen) {
  const Library* cuda = libcuda_that_is(seen, cuda_status(seen) == kCudaStub ? State::usable : State::stub);
  if (cuda != nullptr) {
    return Diagnosis{Severity::error, "libcuda.so.1 is the CUDA toolkit's stub", place_of(*cuda),
                     "the stub is only for linking, and answers every call with error 34",
                     ways_to_replace(seen, *cuda, install(seen, "the CUDA library"))};
  }
  if (!seen.libraries || !seen.needs_libcuda() || seen.libraries->unversioned_cuda.state != State::stub)
    return {};
  cuda = &seen.libraries->unversioned_cuda;
  return Diagnosis{
      Severity::error, "libcuda.so is the CUDA toolkit's stub", place_of(*cuda),
      "programs such as Numba ask for that name first, and the stub answers them with error 34",
      ways_to_replace(
          seen, *cuda,
          {Actor::administrator, text("move {} off the loader's path, and then", cuda->path), "ldconfig"})};
}

Outcome driver_mismatch(const Case& seen) {
  if (!seen.libraries || !seen.computes_with(Runtime::cuda)) return {};
  for (const Library* library : {&seen.libraries->cuda, &seen.libraries->nvml}) {
    std::string cause = why_it_does_not_fit(seen, *library);
    if (cause.empty()) continue;
    const Remedy reload{Actor::administrator, "drain the node and load the module that is installed",
                        "reboot"};
    return Diagnosis{Severity::error,
                     library->version.empty() || library->version == seen.kernel_driver
                         ? text("the driver's library does not fit its kernel module, {}", seen.kernel_driver)
                         : text("the driver's library is {}, but its kernel module is {}", library->version,
                                seen.kernel_driver),
                     place_of(*library), std::move(cause), ways_to_replace(seen, *library, reload)};
  }
  return {};
}

Outcome egl_vendor_missing(const Case& seen) {
  if (!seen.libraries) return {};
  return graphics_driver_missing(seen, kEgl, seen.libraries->egl);
}

Outcome vulkan_driver_missing(const Case& seen) {
  if (!seen.libraries) return {};
  return graphics_driver_missing(seen, kVulkan, seen.libraries->vulkan);
}

}  // namespace gpufence::doctor
