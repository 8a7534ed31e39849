// Rules about Slurm's cluster-wide settings, and ssh logins under Slurm.
#include <array>

#include "base/text.h"
#include "schedulers/slurm/lint/rules.h"

namespace gpufence::lint {
namespace {

bool is_disabled(const Setting& plugin) {
  return equals_ignoring_case(plugin.value.value_or(""), "disabled");
}

bool is_true(const Setting& setting) {
  return slurm_boolean(setting.value.value_or("no")).value_or(false);
}

bool has_cgroup_plugin(const SlurmFacts& facts) {
  return has_cgroup_task_plugin(facts.slurm.get("TaskPlugin").value.value_or(""));
}

// The line that adds `item` to a list.
std::string with_item(std::string_view key, const Setting& list, std::string_view item) {
  const std::string others = list.value.value_or("");
  return text("set {}={}{}{}", key, others, others.empty() ? "" : ",", item);
}

bool adopts_logins(const SlurmSite& site) {
  return std::any_of(site.sshd_stack.begin(), site.sshd_stack.end(),
                     [](const PamModule& module) { return module.name == "pam_slurm_adopt.so"; });
}

bool leaves_render_nodes_open(const NodeGroup& group) {
  const auto plugin = autodetect_plugin(group.autodetect);
  if (plugin == "nvml" || plugin == "nvidia") return true;
  return std::any_of(group.lines.begin(), group.lines.end(), [](const DeviceLine* line) {
    return has_text(line->files, "/dev/nvidia") && !has_text(line->files, "/dev/dri/");
  });
}

void constrain_devices_off(const SlurmSite& site, Report& report) {
  if (!site.slurm || !site.slurm->cgroup) return;
  const Setting constrain = site.slurm->cgroup->get("ConstrainDevices");
  const Setting plugin = site.slurm->cgroup->get("CgroupPlugin");
  std::vector<std::string> changes;
  if (is_disabled(plugin)) changes.emplace_back("CgroupPlugin=autodetect");
  if (!is_true(constrain)) changes.emplace_back("ConstrainDevices=yes");
  if (changes.empty()) return;
  const bool blames_plugin = is_disabled(plugin) && (is_true(constrain) || !constrain.value);
  const char* cause = constrain.value ? "ConstrainDevices is off" : "ConstrainDevices is not set";
  report.add_unless_fenced(
      site.slurm->has_adapter, blames_plugin ? plugin.place : constrain.place,
      text("{}: Slurm closes no devices", blames_plugin ? "CgroupPlugin is disabled" : cause),
      "set " + join(changes, " and "));
}

void task_cgroup_missing(const SlurmSite& site, Report& report) {
  if (!site.slurm || has_cgroup_plugin(*site.slurm)) return;
  const Setting plugins = site.slurm->slurm.get("TaskPlugin");
  const bool has_others = plugins.value && !has_text(lower(*plugins.value), "none");
  report.add_unless_fenced(site.slurm->has_adapter, plugins.place,
                           "TaskPlugin lacks task/cgroup: ConstrainDevices closes no devices",
                           has_others ? with_item("TaskPlugin", plugins, "task/cgroup")
                                      : "set TaskPlugin=task/cgroup,task/affinity");
}

void gres_types_missing(const SlurmSite& site, Report& report) {
  if (!site.slurm) return;
  const Setting types = site.slurm->slurm.get("GresTypes");
  if (contains(split(types.value.value_or(""), ','), "gpu")) return;
  report.add(Severity::error, types.place,
             "GresTypes does not list gpu, so Slurm does not know the nodes' GPUs",
             with_item("GresTypes", types, "gpu"));
}

void select_not_cons_tres(const SlurmSite& site, Report& report) {
  if (!site.slurm) return;
  const Setting select = site.slurm->slurm.get("SelectType");
  if (!select.value || *select.value == "select/cons_tres") return;
  report.add(Severity::warning, select.place,
             text("SelectType is {}, so Slurm refuses the --gpus options", excerpt(*select.value)),
             "set SelectType=select/cons_tres");
}

void salloc_default_command(const SlurmSite& site, Report& report) {
  if (!site.slurm) return;
  const Setting command = site.slurm->slurm.get("SallocDefaultCommand");
  if (!command.value) return;
  report.add(
      Severity::error, command.place,
      "SallocDefaultCommand has been removed: Slurm 20.11 and later do not start with it",
      "remove this line, and " +
          with_item("LaunchParameters", site.slurm->slurm.get("LaunchParameters"), "use_interactive_step"));
}

void adopt_needs_contain(const SlurmSite& site, Report& report) {
  if (!site.slurm || !adopts_logins(site)) return;
  const Setting flags = site.slurm->slurm.get("PrologFlags");
  for (const char* flag : {"Contain", "X11", "RunInJob"}) {
    if (slurm_list_has(flags.value.value_or(""), flag)) return;
  }
  const bool conflicts = slurm_list_has(flags.value.value_or(""), "NoHold");
  report.add(Severity::error, flags.place,
             "PrologFlags lacks Contain, so pam_slurm_adopt has no job step to put an ssh login in",
             conflicts ? "replace NoHold with Contain; Slurm refuses the two together"
                       : with_item("PrologFlags", flags, "Contain"));
}

void pam_systemd_conflict(const SlurmSite& site, Report& report) {
  if (!site.slurm || !adopts_logins(site)) return;
  for (const PamModule& module : site.sshd_stack) {
    if (module.type != "session" || module.name != "pam_systemd.so" || module.can_be_skipped) continue;
    report.add(Severity::error, module.place,
               "pam_systemd moves an ssh login out of the job that pam_slurm_adopt put it in",
               "comment this line out");
  }
}

void graphics_open(const SlurmSite& site, Report& report) {
  if (!site.slurm || !site.slurm->cgroup || site.slurm->has_adapter || !has_cgroup_plugin(*site.slurm))
    return;
  const Setting constrain = site.slurm->cgroup->get("ConstrainDevices");
  if (!is_true(constrain) || is_disabled(site.slurm->cgroup->get("CgroupPlugin"))) return;
  if (std::none_of(site.slurm->groups.begin(), site.slurm->groups.end(), leaves_render_nodes_open)) return;
  report.add(
      Severity::note, constrain.place,
      "ConstrainDevices closes /dev/nvidiaN, but any /dev/dri nodes of those GPUs stay open to every job",
      "without AutoDetect, give each GPU a line with "
      "MultipleFiles=/dev/nvidiaN,/dev/dri/renderDM,/dev/dri/cardK; "
      "or run gpufence setup slurm");
}

void user_namespace(const SlurmSite& site, Report& report) {
  if (!site.slurm || !site.slurm->has_adapter || !site.slurm->user_namespace) return;
  report.add(
      Severity::error, *site.slurm->user_namespace,
      "Slurm starts tasks in a user namespace, where gpufence's plugin cannot fence, so each exits with 125",
      "take CLONE_NEWUSER out for the GPU nodes, or take gpufence's line out of plugstack.conf");
}

constexpr std::array kRules{
    Rule{"slurm-constrain-devices-off", constrain_devices_off},
    Rule{"slurm-task-cgroup-missing", task_cgroup_missing},
    Rule{"slurm-gres-types-missing", gres_types_missing},
    Rule{"slurm-select-not-cons-tres", select_not_cons_tres},
    Rule{"slurm-salloc-default-command", salloc_default_command},
    Rule{"slurm-adopt-needs-contain", adopt_needs_contain},
    Rule{"slurm-pam-systemd-conflict", pam_systemd_conflict},
    Rule{"slurm-graphics-open", graphics_open},
    Rule{"slurm-user-namespace", user_namespace},
};

}  // namespace

void apply_cluster_rules(const SlurmSite& site, Inspection& inspection) {
  inspection.apply(kRules, site);
}

}  // namespace gpufence::lint
