// Rules about Apptainer, Singularity and the NVIDIA Container Toolkit.
#include <array>

#include "formats/apptainer.h"
#include "formats/toml.h"
#include "lint/linters.h"
#include "lint/toml_fault.h"

namespace gpufence::lint {
namespace {

struct ToolkitConfig {
  std::string path;
  std::vector<TomlSetting> settings;
};

// A part is empty where its file is absent or has a fault.
struct Runtimes {
  std::optional<ApptainerConfig> apptainer;
  std::optional<ApptainerConfig> singularity;
  std::optional<ToolkitConfig> toolkit;
};

constexpr uint64_t kEnoughLoopDevices = 64;
constexpr std::string_view kVariableKey = "accept-nvidia-visible-devices-envvar-when-unprivileged";
constexpr std::string_view kMountsKey = "accept-nvidia-visible-devices-as-volume-mounts";

// Otherwise Apptainer mounts an image with FUSE, which takes no loop device.
bool mounts_through_kernel(const ApptainerConfig& config) {
  const std::string choice = config.get("allow setuid-mount squashfs", "iflimited").value;
  if (choice != "iflimited") return choice == "yes";
  return config.settings.contains("limit container owners") ||
         config.settings.contains("limit container groups") ||
         config.settings.contains("limit container paths");
}

void check_loop_devices(const ApptainerConfig& config, Report& report) {
  const ApptainerSetting most = config.get("max loop devices", "256");
  const uint64_t count = apptainer_number(most.value).value_or(kEnoughLoopDevices);
  if (count >= kEnoughLoopDevices || config.get("shared loop devices", "no").value == "yes" ||
      config.get("allow setuid", "yes").value == "no") {
    return;
  }
  report.add(Severity::warning, {config.path, most.line},
             text("max loop devices is {} and each container takes one, so more at once fail with 'no loop "
                  "devices available'",
                  count),
             "set max loop devices = 256, or shared loop devices = yes");
}

const TomlSetting* find_setting(const ToolkitConfig& config, std::string_view key, bool at_top) {
  for (const TomlSetting& setting : config.settings) {
    if (setting.key.back() == key && (setting.key.size() == 1) == at_top) return &setting;
  }
  return nullptr;
}

bool is_true(const TomlSetting* setting) {
  return setting != nullptr && setting->value.boolean.value_or(false);
}

void apptainer_loop_devices_low(const Runtimes& site, Report& report) {
  if (site.singularity) check_loop_devices(*site.singularity, report);
  if (site.apptainer && mounts_through_kernel(*site.apptainer)) check_loop_devices(*site.apptainer, report);
}

void nvidia_toolkit_envvar_unprivileged(const Runtimes& site, Report& report) {
  if (!site.toolkit) return;
  const TomlSetting* written = find_setting(*site.toolkit, kVariableKey, true);
  if (!is_true(written != nullptr ? written : find_setting(*site.toolkit, kMountsKey, true))) return;
  const TomlSetting* misplaced = find_setting(*site.toolkit, kVariableKey, false);
  report.add(Severity::warning, {site.toolkit->path, written != nullptr ? written->line : 0},
             text("any image can choose its own GPUs with NVIDIA_VISIBLE_DEVICES{}",
                  misplaced != nullptr
                      ? text("; line {} is under a [table], where it has no effect", misplaced->line)
                      : ""),
             text("check that nothing relies on that variable (docker run --gpus can); then, above the first "
                  "[table], set {} = false",
                  kVariableKey));
}

constexpr std::array kRules{
    Rule{"apptainer-loop-devices-low", apptainer_loop_devices_low},
    Rule{"nvidia-toolkit-envvar-unprivileged", nvidia_toolkit_envvar_unprivileged},
};

std::optional<ApptainerConfig> collect_apptainer(const std::string& path, Inspection& inspection) {
  if (path.empty()) return std::nullopt;
  ApptainerConfig config = read_apptainer_config(path, inspection.sources);
  if (!inspection.keep(config.fault)) return std::nullopt;
  return config;
}

std::optional<ToolkitConfig> collect_toolkit(const std::string& path, Inspection& inspection) {
  if (path.empty()) return std::nullopt;
  ToolkitConfig config{path};
  const auto fault =
      inspection.sources.read(path, {path, 0}, [&](std::string_view content) -> std::optional<Fault> {
        TomlDocument document = parse_toml(content);
        if (document.mistake) return toml_fault(*document.mistake, content, path);
        config.settings = std::move(document.settings);
        for (const TomlSetting& setting : config.settings) {
          if (!setting.key[0].starts_with("accept-nvidia-visible-devices-") ||
              setting.value.boolean.has_value())
            continue;
          return Fault{{path, setting.line},
                       text("{} is not true or false", setting.key[0]),
                       "write true or false, without quotes"};
        }
        return std::nullopt;
      });
  if (!inspection.keep(fault)) return std::nullopt;
  return config;
}

constexpr KnownFile kApptainerConf{
    .names = "apptainer.conf",
    .patterns = "*/*apptainer.conf*",
    .usual = "/etc/apptainer/apptainer.conf /usr/local/etc/apptainer/apptainer.conf"};
constexpr KnownFile kSingularityConf{
    .names = "singularity.conf",
    .patterns = "*/*singularity.conf*",
    .usual = "/etc/singularity/singularity.conf /usr/local/etc/singularity/singularity.conf"};
constexpr std::array kFiles{&kApptainerConf, &kSingularityConf, &kToolkitConfig};

void check(const SiteFiles& site, Inspection& inspection) {
  const Runtimes runtimes{collect_apptainer(site[kApptainerConf], inspection),
                          collect_apptainer(site[kSingularityConf], inspection),
                          collect_toolkit(site[kToolkitConfig], inspection)};
  inspection.apply(kRules, runtimes);
}

}  // namespace

constexpr KnownFile kToolkitConfig{.names = "nvidia-container-runtime/config.toml",
                                   .patterns = "*/config.toml*",
                                   .usual = "/etc/nvidia-container-runtime/config.toml"};

constexpr Linter kContainerLinter{
    .files = kFiles,
    .subfolders = "apptainer singularity",
    .file_names = "apptainer.conf singularity.conf nvidia-container-runtime/config.toml",
    .in_help = "apptainer.conf, singularity.conf and the NVIDIA Container Toolkit's config.toml",
    .check = check};

}  // namespace gpufence::lint
