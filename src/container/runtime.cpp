#include "container/runtime.h"

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "container/requests.h"

namespace gpufence::container {
namespace {

struct Entry {
  std::string_view name;
  const ContainerRuntime& (*runtime)();
};
constexpr std::array kRuntimes{
    Entry{"apptainer", apptainer_runtime}, Entry{"singularity", apptainer_runtime},
    Entry{"podman", podman_runtime},       Entry{"docker", docker_runtime},
    Entry{"enroot", enroot_runtime},
};

Words shared_nodes(Runtime library) {
  if (library == Runtime::rocm) return {"/dev/kfd"};
  if (library != Runtime::cuda) return {};
  return {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset"};
}

// Distributions ship a script named docker that runs Podman.
bool is_podman_in_disguise(const std::string& path, const Host& host) {
  constexpr size_t kLongestScript = 4096;
  if (base_name(path) == "podman") return true;
  const std::optional<FileFacts> file = host.look(path);
  return file && file->size < kLongestScript && has_text(host.read(path), "podman");
}

}  // namespace

Result<const ContainerRuntime*> runtime_of(const std::string& program, const Host& host) {
  const std::string_view name = base_name(program);
  Words names;
  for (const Entry& entry : kRuntimes) {
    names.emplace_back(entry.name);
    if (entry.name != name) continue;
    const std::optional<std::string> path = host.find(program);
    if (!path) return fail("{}: command not found", program).with_exit_status(127);
    return name == "docker" && is_podman_in_disguise(*path, host) ? &podman_runtime() : &entry.runtime();
  }
  return fail("'{}' is not a container runtime that gpufence knows", program)
      .hint(text("those are: {}", join(names, ", ")))
      .hint(name == "sudo" ? "put sudo before gpufence" : "for any other command, use 'gpufence run'");
}

Result<Start> rewrite(const ContainerRuntime& runtime, const Situation& situation) {
  Start start = TRY(runtime.rewrite(situation));
  TRY(refuse_other_gpus(situation.invocation, situation.node, situation.grant, situation.plan, situation.host,
                        start.stays_fenced));
  return start;
}

Result<void> require_mounts(const Host& host) {
  if (!host.is_in_landlock_fence) return {};
  return fail("no container can start inside the landlock fence, which forbids mounts")
      .hint(
          "start 'gpufence container' in place of the enclosing 'gpufence run', or give that '--fence "
          "namespace'");
}

Words device_paths(const Node& node, const std::vector<GpuRef>& gpus, const Host& host) {
  Words paths;
  const auto add = [&](const std::string& path) {
    if (!contains(paths, path) && host.has(path)) paths.push_back(path);
  };
  for (const GpuRef& ref : gpus) {
    for (const std::string& path : shared_nodes(node[ref.gpu].runtime)) add(path);
    for (const DeviceNode& device : node.nodes_of(ref)) add(device.path);
  }
  return paths;
}

std::vector<GpuRef> gpus_with(Runtime library, const Node& node, std::vector<GpuRef> gpus) {
  std::erase_if(gpus, [&](const GpuRef& ref) { return node[ref.gpu].runtime != library; });
  return gpus;
}

Words settings_for_inside(const std::vector<VariableChange>& variables) {
  Words settings;
  for (const auto& [name, value] : variables) {
    const bool is_private =
        name.starts_with("GPUFENCE_") && name != "GPUFENCE_GPUS" && name != "GPUFENCE_FENCE";
    const bool is_for_runtime = name.starts_with("APPTAINER") || name.starts_with("SINGULARITY") ||
                                name == "NVIDIA_DRIVER_CAPABILITIES";
    if (value && !is_private && !is_for_runtime) settings.push_back(text("{}={}", name, *value));
  }
  return settings;
}

}  // namespace gpufence::container
