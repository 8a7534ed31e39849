// The driver's libraries that the process would load, against the driver in the kernel.
#include "base/quote.h"
#include "base/text.h"
#include "doctor/checks.h"

namespace gpufence::doctor {
namespace {

using State = Library::State;

const Library* libcuda_that_is(const Case& seen, State state) {
  const bool matches =
      seen.libraries && seen.computes_with(Runtime::cuda) && seen.libraries->cuda.state == state;
  return matches ? &seen.libraries->cuda : nullptr;
}

std::string place_of(const Library& library) {
  return text("the loader picks {}{}{}", library.path,
              library.file == library.path ? "" : " -> " + library.file,
              library.search_entry ? " through LD_LIBRARY_PATH" : "");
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

// The ways to have the loader pick the driver's own file instead of `library`.
std::vector<Remedy> ways_to_replace(const Case& seen, const Library& library, const Remedy& on_the_node) {
  const bool was_bound = library.path.starts_with("/.singularity.d/libs");
  std::vector<Remedy> remedies;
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
  if (library.state != State::usable || library.version.empty() || library.version == seen.kernel_driver)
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

bool asks_for_egl(const Case& seen) {
  const auto& entries = seen.process.environment.entries();
  return std::any_of(entries.begin(), entries.end(), [](const std::string& entry) {
    return entry == "MUJOCO_GL=egl" || entry == "PYOPENGL_PLATFORM=egl" ||
           entry.starts_with("EGL_DEVICE_ID=") || entry.starts_with("MUJOCO_EGL_DEVICE_ID=") ||
           entry.starts_with("__EGL_VENDOR_LIBRARY_");
  });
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
  const Library* cuda = libcuda_that_is(seen, State::stub);
  if (cuda == nullptr) return {};
  return Diagnosis{Severity::error, "libcuda.so.1 is the CUDA toolkit's stub", place_of(*cuda),
                   "the stub is only for linking, and answers every call with error 34",
                   ways_to_replace(seen, *cuda, install(seen, "the CUDA library"))};
}

Outcome driver_mismatch(const Case& seen) {
  if (!seen.libraries || seen.kernel_driver.empty() || !seen.computes_with(Runtime::cuda)) return {};
  for (const Library* library : {&seen.libraries->cuda, &seen.libraries->nvml}) {
    std::string cause = why_it_does_not_fit(seen, *library);
    if (cause.empty()) continue;
    const Remedy reload{Actor::administrator, "drain the node and load the module that is installed",
                        "reboot"};
    return Diagnosis{
        Severity::error,
        text("the driver's library is {}, but its kernel module is {}", library->version, seen.kernel_driver),
        place_of(*library), std::move(cause), ways_to_replace(seen, *library, reload)};
  }
  return {};
}

Outcome egl_vendor_missing(const Case& seen) {
  if (!seen.libraries || !seen.computes_with(Runtime::cuda)) return {};
  const Libraries& libraries = *seen.libraries;
  const bool has_library = libraries.egl.state == State::usable;
  const bool has_file = !libraries.egl_vendor_file.empty();
  // A node for computing often has neither, and most jobs never miss them.
  if ((has_library && has_file) || (!has_library && !has_file && !asks_for_egl(seen))) return {};
  Diagnosis found{Severity::note, "EGL cannot use NVIDIA's GPUs", "",
                  "without both NVIDIA's library and its vendor file, EGL fails or draws in software"};
  if (!libraries.hidden_egl_vendor_file.empty()) {
    found.evidence = text("a variable turns libEGL away from {}", libraries.hidden_egl_vendor_file);
    found.remedies = {
        {Actor::user, "name the file",
         "export __EGL_VENDOR_LIBRARY_FILENAMES=" + shell_word(libraries.hidden_egl_vendor_file)}};
  } else if (has_library) {
    found.evidence = "no file in glvnd/egl_vendor.d names " + libraries.egl.path;
    found.remedies = {
        {Actor::user, "write one of your own",
         R"(echo '{"file_format_version":"1.0.0","ICD":{"library_path":"libEGL_nvidia.so.0"}}' )"
         R"(>~/nvidia-egl.json; export __EGL_VENDOR_LIBRARY_FILENAMES=~/nvidia-egl.json)"}};
  } else {
    found.evidence = libraries.egl.state == State::missing
                         ? "the loader finds no libEGL_nvidia.so.0"
                         : place_of(libraries.egl) + ", which is not a library";
    found.remedies = ways_to_replace(seen, libraries.egl, install(seen, "the EGL library"));
  }
  return found;
}

}  // namespace gpufence::doctor
