#include "schedulers/pbs/lint.h"

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "schedulers/pbs/hook_config.h"
#include "schedulers/pbs/tools.h"

namespace gpufence::lint {
namespace {

constexpr unsigned kNvidiaMajor = 195;
constexpr unsigned kFirstControlMinor = 254;  // nvidia-modeset, then nvidiactl
constexpr unsigned kLoopMajor = 7;

// Nothing while the hook leaves devices alone.
const PbsHookConfig* fencing_hook(const PbsHookConfig& config) {
  return config.devices_enabled ? &config : nullptr;
}

bool has_gpus(const PbsHookConfig& config) {
  return config.discovers_gpus ||
         std::any_of(config.allow.begin(), config.allow.end(), [](const PbsAllowEntry& entry) {
           return has_text(entry.json, "nvidia") || has_text(entry.json, "c 195:");
         });
}

bool covers_major(const PbsDeviceRule& rule, char type, unsigned major) {
  return rule.type == type && (rule.major == "*" || parse_number<unsigned>(rule.major) == major);
}

bool opens_a_gpu(const PbsDeviceRule& rule) {
  if (!rule.reads && !rule.writes) return false;
  const bool is_gpu_node = number_after<unsigned>(rule.device, "nvidia").has_value();
  if (rule.type == 'a' || (is_gpu_node && rule.minor.empty())) return true;
  const bool is_nvidia = is_gpu_node || rule.device == "nvidiactl" || rule.device == "nvidia-modeset" ||
                         covers_major(rule, 'c', kNvidiaMajor);
  return is_nvidia && (rule.minor == "*" ||
                       parse_number<unsigned>(rule.minor).value_or(kFirstControlMinor) < kFirstControlMinor);
}

bool covers_loop_devices(const PbsDeviceRule& rule) {
  return rule.minor == "*" &&
         (covers_major(rule, 'b', kLoopMajor) || number_after<unsigned>(rule.device, "loop"));
}

bool covers_uvm(const PbsDeviceRule& rule) {
  const bool has_first_minor = rule.minor == "*" || rule.minor == "0";
  if (rule.device == "nvidia-uvm") return has_first_minor || rule.minor.empty();
  if (rule.device == "nvidia-uvm-tools" || (rule.type == 'c' && rule.major == "*")) return has_first_minor;
  // The kernel picks its major number from these ranges at each boot.
  const unsigned major = rule.type == 'c' ? parse_number<unsigned>(rule.major).value_or(0) : 0;
  return (major >= 234 && major <= 254) || (major >= 384 && major <= 511);
}

bool allows(const PbsHookConfig& hook, bool (*covers)(const PbsDeviceRule&)) {
  return std::any_of(hook.allow.begin(), hook.allow.end(), [&](const PbsAllowEntry& entry) {
    return entry.rule && entry.rule->reads && entry.rule->writes &&
           (entry.rule->type == 'a' || covers(*entry.rule));
  });
}

void devices_disabled(const PbsHookConfig& config, Report& report) {
  if (config.devices_enabled || !config.discovers_gpus) return;
  report.add(
      Severity::warning, {config.path, config.enabled_line},
      "the hook's devices section is not enabled, so PBS neither finds nor fences GPUs",
      R"(set "enabled": true for the hook and in cgroup.devices, with an "allow" list that names only the devices that every job needs)");
}

void allow_all(const PbsHookConfig& config, Report& report) {
  const PbsHookConfig* hook = fencing_hook(config);
  if (hook == nullptr || !has_gpus(*hook)) return;
  for (const PbsAllowEntry& entry : hook->allow) {
    if (!entry.rule || !opens_a_gpu(*entry.rule)) continue;
    report.add(
        Severity::error, {hook->path, entry.line},
        text("the allow entry {} lets every job open GPUs that it was not given", entry.json),
        R"(remove it, and name the devices that jobs need, such as ["null", "rwm"] and ["nvidiactl", "rwm"])");
  }
}

void loop_denied(const PbsHookConfig& config, Report& report) {
  const PbsHookConfig* hook = fencing_hook(config);
  if (hook == nullptr || allows(*hook, covers_loop_devices)) return;
  report.add(Severity::warning, {hook->path, 0},
             "no allow entry covers the loop devices, so Singularity and Apptainer can fail with 'no loop "
             "devices available'",
             R"(add "b 7:* rwm", ["loop-control", "rwm"] to "allow")");
}

void uvm_denied(const PbsHookConfig& config, Report& report) {
  const PbsHookConfig* hook = fencing_hook(config);
  if (hook == nullptr || !has_gpus(*hook) || allows(*hook, covers_uvm)) return;
  report.add(Severity::error, {hook->path, 0},
             "no allow entry covers /dev/nvidia-uvm, so nvidia-smi works in a job but CUDA does not",
             R"(add ["nvidia-uvm", "rwm"], ["nvidia-uvm-tools", "rwm"] to "allow")");
}

// Markdown takes the stars of "b *:* m" or "c 195:* m" for emphasis, and drops them.
std::optional<std::string> with_lost_stars(std::string_view entry) {
  const std::vector<std::string_view> parts = split(entry, ' ');
  const auto numbers = parts.size() == 3 ? cut(parts[1], ':') : std::nullopt;
  if (!numbers || (!numbers->first.empty() && !numbers->second.empty())) return std::nullopt;
  const auto or_star = [](std::string_view number) { return number.empty() ? "*" : number; };
  return text("{} {}:{} {}", parts[0], or_star(numbers->first), or_star(numbers->second), parts[2]);
}

void allow_entry_malformed(const PbsHookConfig& config, Report& report) {
  const PbsHookConfig* hook = fencing_hook(config);
  if (hook == nullptr) return;
  const bool has_bare_access = std::any_of(
      hook->allow.begin(), hook->allow.end(),
      [](const PbsAllowEntry& entry) { return entry.json == R"("rwm")" || entry.json == R"("rw")"; });
  for (const PbsAllowEntry& entry : hook->allow) {
    if (entry.rule) continue;
    if (const std::optional<std::string> meant = with_lost_stars(entry.json)) {
      report.add(Severity::error, {hook->path, entry.line},
                 text("the allow entry {} is malformed: it seems to have lost its stars, as on a web page",
                      entry.json),
                 "write " + *meant);
      continue;
    }
    const Fault fault =
        syntax_fault({hook->path, entry.line},
                     text("the allow entry {} is malformed, and can make the hook fail{}", entry.json,
                          has_bare_access ? "; the list seems to have lost its inner brackets" : ""),
                     R"(make "allow" a list of entries like "c 10:229 rwm" or ["fuse", "rwm"])", entry.json);
    report.add(Severity::error, fault.place, fault.message, fault.fix);
  }
}

constexpr std::array kRules{
    Rule{"pbs-devices-disabled", devices_disabled},
    Rule{"pbs-allow-all", allow_all},
    Rule{"pbs-loop-denied", loop_denied},
    Rule{"pbs-uvm-denied", uvm_denied},
    Rule{"pbs-allow-entry-malformed", allow_entry_malformed},
};

// A file that this user may not see counts, so that lint can say what it had to leave out.
std::optional<std::string> find_hook_config() {
  for (const std::string& path : pbs_hook_config_paths()) {
    if (!is_absent(path)) return path;
  }
  return std::nullopt;
}

constexpr KnownFile kHookConfig{.names = "pbs_cgroups.CF pbs_cgroups.json",
                                .patterns = "*/pbs_cgroups* */*.json */*.CF",
                                .find = find_hook_config};
constexpr std::array kFiles{&kHookConfig};

void check(const SiteFiles& site, Inspection& inspection) {
  const std::string path = site[kHookConfig];
  if (path.empty()) return;
  if (!exists(path)) {
    return inspection.sources.leave_out(
        {{path, 0},
         "the PBS hook's configuration is in a folder that only root can read",
         "run this as root, or on the output of qmgr -c 'export hook pbs_cgroups "
         "application/x-config default'"});
  }
  const PbsHookConfig config = read_pbs_hook_config(path, inspection.sources);
  if (inspection.keep(config.fault)) inspection.apply(kRules, config);
  for (const Fault& fault : config.more_faults) inspection.keep(fault);
  inspection.refuse_byte_order_marks();  // as Python's JSON reader does
}

}  // namespace

Result<std::vector<Finding>> check_pbs_hook_config(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) return fail_errno("cannot read {}", path);
  return inspect(kPbsLinter, {.paths = {{&kHookConfig, path}}}).findings;
}

}  // namespace gpufence::lint

constexpr gpufence::lint::Linter gpufence::kPbsLinter{.files = lint::kFiles,
                                                      .subfolders = "hooks mom_priv/hooks server_priv/hooks",
                                                      .file_names = "pbs_cgroups.json",
                                                      .in_help = "the PBS cgroups hook's JSON",
                                                      .check = lint::check};
