#include "schedulers/slurm/autodetect.h"

#include <array>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "formats/elf.h"

namespace gpufence {
namespace {

struct Plugin {
  std::string_view name;
  Runtime runtime;
};
// In the order in which AutoDetect=full tries them.
constexpr std::array kPlugins{Plugin{"nvml", Runtime::cuda}, Plugin{"nvidia", Runtime::cuda},
                              Plugin{"rsmi", Runtime::rocm}, Plugin{"oneapi", Runtime::level_zero}};

std::vector<std::string> plugin_folders(const std::string& plugin_dir, std::string_view search_path) {
  if (!plugin_dir.empty()) {
    const auto folders = split(plugin_dir, ':');
    return {folders.begin(), folders.end()};
  }
  const auto squeue = find_program("squeue", text("{}:/usr/local/bin:/usr/bin", search_path));
  if (!squeue) return {};
  const std::string lib = text("{}/../lib", parent_path(*squeue));
  std::vector<std::string> folders{lib + "/slurm", lib + "64/slurm"};
  for (const std::string& name : names_in(lib).value_or({})) {
    if (has_text(name, "-linux-")) folders.push_back(text("{}/{}/slurm-wlm", lib, name));
  }
  return folders;
}

std::optional<std::string> find_plugin(const std::vector<std::string>& folders, std::string_view name) {
  for (const std::string& folder : folders) {
    if (std::string path = text("{}/{}.so", folder, name); exists(path)) return path;
  }
  return std::nullopt;
}

// Every Slurm has gres_gpu.so, so a plugin is known to be missing only where that one is found.
bool lacks_plugin(const std::vector<std::string>& folders, std::string_view plugin) {
  return !find_plugin(folders, text("gpu_{}", plugin)) && find_plugin(folders, "gres_gpu");
}

bool links_instances(const std::vector<std::string>& folders) {
  constexpr uint32_t kFirstWithout = 0x170207;  // 23.02.7
  const std::optional<std::string> path = find_plugin(folders, "gres_gpu");
  const std::string library = path ? read_file(*path).value_or("") : "";
  return exported_number(library, "plugin_version").value_or(kFirstWithout) < kFirstWithout;
}

}  // namespace

bool is_detected_by(std::string_view plugin, Runtime runtime) {
  return std::any_of(kPlugins.begin(), kPlugins.end(),
                     [&](const Plugin& known) { return known.name == plugin && known.runtime == runtime; });
}

SlurmNodeSetup with_working_autodetect(SlurmNodeSetup setup, const Node& node, std::string_view search_path) {
  const auto is_cut_up = [](const Gpu& gpu) { return !gpu.mig.empty(); };
  if (setup.autodetect == "nvml" && std::any_of(node.gpus.begin(), node.gpus.end(), is_cut_up))
    setup.links_instances = links_instances(plugin_folders(setup.plugin_dir, search_path));
  const bool tries_all = setup.autodetect == "full";
  // With no File=, Slurm has no GPU to give out unless the plugin works.
  if (!tries_all && setup.undetected_files.empty()) return setup;
  const std::vector<std::string> folders = plugin_folders(setup.plugin_dir, search_path);
  for (const Plugin& plugin : kPlugins) {
    const auto finds = [&](const Gpu& gpu) { return gpu.runtime == plugin.runtime; };
    const bool is_tried =
        tries_all ? std::any_of(node.gpus.begin(), node.gpus.end(), finds) : plugin.name == setup.autodetect;
    if (!is_tried || lacks_plugin(folders, plugin.name)) continue;
    setup.autodetect = plugin.name;
    return setup;
  }
  setup.autodetect.clear();
  setup.gpu_files = setup.undetected_files;
  return setup;
}

}  // namespace gpufence
