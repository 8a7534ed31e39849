// Rules about the devices section of PBS's cgroups hook.
#include "base/text.h"
#include "lint/rule.h"

namespace gpufence::lint {
namespace {

constexpr unsigned kNvidiaMajor = 195;
constexpr unsigned kFirstControlMinor = 254;  // nvidia-modeset, then nvidiactl
constexpr unsigned kLoopMajor = 7;

// Nothing while the hook leaves devices alone.
const PbsHookConfig* fencing_hook(const Site& site) {
  return site.pbs && site.pbs->devices_enabled ? &*site.pbs : nullptr;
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

}  // namespace

void pbs_devices_disabled(const Site& site, Report& report) {
  if (!site.pbs || site.pbs->devices_enabled || !site.pbs->discovers_gpus) return;
  report.add(
      Severity::warning, {site.pbs->path, site.pbs->enabled_line},
      "the hook's devices section is not enabled, so PBS neither finds nor fences GPUs",
      R"(set "enabled": true for the hook and in cgroup.devices, with an "allow" list that names only the devices that every job needs)");
}

void pbs_allow_all(const Site& site, Report& report) {
  const PbsHookConfig* hook = fencing_hook(site);
  if (hook == nullptr) return;
  for (const PbsAllowEntry& entry : hook->allow) {
    if (!entry.rule || !opens_a_gpu(*entry.rule)) continue;
    report.add(
        Severity::error, {hook->path, entry.line},
        text("the allow entry {} lets every job open GPUs that it was not given", entry.json),
        R"(remove it, and name the devices that jobs need, such as ["null", "rwm"] and ["nvidiactl", "rwm"])");
  }
}

void pbs_loop_denied(const Site& site, Report& report) {
  const PbsHookConfig* hook = fencing_hook(site);
  if (hook == nullptr || allows(*hook, covers_loop_devices)) return;
  report.add(Severity::warning, {hook->path, 0},
             "no allow entry covers the loop devices, so Singularity and Apptainer can fail with 'no loop "
             "devices available'",
             R"(add "b 7:* rwm", ["loop-control", "rwm"] to "allow")");
}

void pbs_uvm_denied(const Site& site, Report& report) {
  const PbsHookConfig* hook = fencing_hook(site);
  if (hook == nullptr || allows(*hook, covers_uvm)) return;
  report.add(Severity::error, {hook->path, 0},
             "no allow entry covers /dev/nvidia-uvm, so nvidia-smi works in a job but CUDA does not",
             R"(add ["nvidia-uvm", "rwm"], ["nvidia-uvm-tools", "rwm"] to "allow")");
}

void pbs_allow_entry_malformed(const Site& site, Report& report) {
  const PbsHookConfig* hook = fencing_hook(site);
  if (hook == nullptr) return;
  const bool has_bare_access = std::any_of(
      hook->allow.begin(), hook->allow.end(),
      [](const PbsAllowEntry& entry) { return entry.json == R"("rwm")" || entry.json == R"("rw")"; });
  for (const PbsAllowEntry& entry : hook->allow) {
    if (entry.rule) continue;
    const Fault fault =
        syntax_fault({hook->path, entry.line},
                     text("the allow entry {} is malformed, and can make the hook fail{}", entry.json,
                          has_bare_access ? "; the list seems to have lost its inner brackets" : ""),
                     R"(make "allow" a list of entries like "c 10:229 rwm" or ["fuse", "rwm"])", entry.json);
    report.add(Severity::error, fault.place, fault.message, fault.fix);
  }
}

}  // namespace gpufence::lint
