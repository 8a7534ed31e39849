// Rules about Apptainer, Singularity and the NVIDIA Container Toolkit.
#include "lint/rule.h"

namespace gpufence::lint {
namespace {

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

}  // namespace

void apptainer_loop_devices_low(const Site& site, Report& report) {
  if (site.singularity) check_loop_devices(*site.singularity, report);
  if (site.apptainer && mounts_through_kernel(*site.apptainer)) check_loop_devices(*site.apptainer, report);
}

void nvidia_toolkit_envvar_unprivileged(const Site& site, Report& report) {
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

}  // namespace gpufence::lint
