#include "schedulers/slurm/adapter_health.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/quote.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "formats/elf.h"
#include "formats/pam.h"
#include "process/proc_files.h"
#include "schedulers/in_place.h"
#include "schedulers/linter.h"
#include "schedulers/slurm/ambiguity.h"
#include "schedulers/slurm/conf_file.h"
#include "schedulers/slurm/gpu_list.h"
#include "schedulers/slurm/plugstack.h"
#include "schedulers/slurm/tools.h"

namespace gpufence::doctor {
namespace {

constexpr size_t kLargestPlugin = size_t{64} << 20;

bool is_on_cgroup_v2() {
  return !cgroups_of(0).value_or({}).v1;
}

// A health check has no PATH of its own, so the slurmd that runs is asked first, if it is root's.
std::optional<std::string> find_slurmd() {
  for (const pid_t pid : list_processes().value_or({})) {
    struct stat owner {};
    const std::string folder = text("/proc/{}", pid);
    if (process_name(pid) != "slurmd" || !is_owned_by(pid, 0)) continue;
    // After an upgrade the link ends in " (deleted)", and the new program is beside it.
    const std::string program = text("{}/slurmd", parent_path(read_link(folder + "/exe").value_or("")));
    if (stat(program.c_str(), &owner) == 0 && owner.st_uid == 0) return program;
  }
  return find_program("slurmd",
                      Environment::current().get("PATH").value_or("") + ":/usr/sbin:/usr/local/sbin");
}

// "22.05", from "slurm-wlm 22.05.8".
Result<std::string> installed_slurm_release() {
  constexpr int kTimeLimitMs = 10'000;
  const std::optional<std::string> slurmd = find_slurmd();
  if (!slurmd) return fail("no slurmd was found");
  const std::string said = TRY(output_of({*slurmd, "-V"}, kTimeLimitMs));
  const auto parts = split(words(said).empty() ? "" : words(said).back(), '.');
  if (parts.size() < 2) return fail("slurmd -V names no release");
  return text("{}.{}", parts[0], parts[1]);
}

// Of the installation that has `module` in its lib/gpufence.
std::string prefix_of(const std::string& module) {
  return std::string(parent_path(parent_path(parent_path(lint::real_path(module)))));
}

void check_plugin_file(const SpankPlugin& plugin, Verdicts& verdicts) {
  if (!plugin.path.starts_with('/'))
    return verdicts.gap("the Slurm plugin: plugstack.conf gives no full path");
  const Result<std::string> content = read_file(plugin.path, kLargestPlugin);
  const uint32_t built = content ? exported_number(*content, "plugin_version").value_or(0) : 0;
  const std::string file = lint::real_path(plugin.path);
  const std::string rebuild = text("as root, run {} and restart slurmd",
                                   shell_word(prefix_of(file) + "/libexec/gpufence/build-slurm-plugin"));
  if (built == 0) {
    const std::string reason = content ? plugin.path + " is no Slurm plugin" : content.error().message;
    return verdicts.fault(plugin.place, "Slurm's jobs are not fenced: " + reason, rebuild);
  }
  if (const std::string library = text("{}/libgpufence_slurm.so", parent_path(file)); !exists(library))
    verdicts.fault(plugin.place, text("Slurm's jobs are not fenced: {} is missing", library),
                   "install gpufence again");
  const std::string release = text("{}.{:02}", built >> 16 & 0xff, built >> 8 & 0xff);
  const Result<std::string> installed = installed_slurm_release();
  if (!installed) return verdicts.gap("whether the Slurm plugin fits: " + installed.error().message);
  if (*installed != release) {
    verdicts.fault(plugin.place,
                   text("Slurm's jobs are not fenced: the plugin was built for Slurm {}, and this is {}",
                        release, *installed),
                   rebuild);
  }
  verdicts.unless_faulty("Slurm plugin for " + release);
}

// True where plugstack.conf names the plugin.
bool check_plugin(const std::string& conf, NodeHealth& health) {
  Verdicts verdicts(health, "slurm-plugin");
  Sources sources;
  std::string plugstack = "plugstack.conf";
  std::string tracker = "proctrack/cgroup";
  std::optional<Fault> fault =
      read_slurm_file(conf, sources, [&](const SlurmLine& line) -> std::optional<Fault> {
        plugstack = line.value("PlugStackConfig").value_or(std::string(plugstack));
        tracker = line.value("ProctrackType").value_or(std::string(tracker));
        return std::nullopt;
      });
  const Plugstack stack = read_plugstack(sources.locate(plugstack, folder_of(conf)), sources);
  if (!fault) fault = stack.fault;
  if (fault) verdicts.gap("Slurm's settings: " + fault->as_error().message);
  bool has_plugin = false;
  for (const SpankPlugin& plugin : stack.plugins) {
    if (plugin.name != "spank_gpufence.so") continue;
    has_plugin = true;
    if (plugin.required) {
      verdicts.fault(plugin.place,
                     "the Slurm plugin is 'required', which stops slurmd after the next upgrade of Slurm",
                     "write 'optional': a task that cannot be fenced fails all the same", Severity::warning);
    }
    if (is_on_cgroup_v2() && !has_text(lower(tracker), "cgroup"))
      verdicts.fault({conf}, "on cgroup v2 the Slurm plugin cannot fence with " + tracker,
                     "set ProctrackType=proctrack/cgroup");
    check_plugin_file(plugin, verdicts);
  }
  return has_plugin;
}

void check_ssh(NodeHealth& health) {
  constexpr const char* kStack = "/etc/pam.d/sshd";
  if (is_absent(kStack)) return;
  Verdicts verdicts(health, "pam-module");
  Sources sources;
  const PamStack stack = read_pam_stack(kStack, sources);
  if (stack.fault) verdicts.gap("sshd's PAM modules: " + stack.fault->as_error().message);
  const PamModule* ours = nullptr;
  for (const PamModule& module : stack.modules) {
    if (module.type != "session") continue;
    if (module.name == "pam_gpufence.so") ours = &module;
    if (module.name != "pam_systemd.so" || ours == nullptr) continue;
    verdicts.fault(ours->place,
                   "pam_systemd comes after gpufence's PAM module, and moves logins out of their fence",
                   "make gpufence's the last session line");
  }
  if (ours == nullptr) return;
  if (!ours->path.starts_with('/')) return verdicts.gap("the PAM module: its line gives no full path");
  if (!exists(ours->path))
    verdicts.fault(ours->place, text("ssh logins are not fenced: {} is missing", ours->path),
                   "see 'gpufence setup ssh'");
  const std::string helper = text("{}/libexec/gpufence/login-helper", prefix_of(ours->path));
  if (exists(ours->path) && !exists(helper))
    verdicts.fault(ours->place, text("ssh logins are refused: {} is missing", helper),
                   "install gpufence again");
  verdicts.unless_faulty("PAM module");
}

}  // namespace

void check_slurm_adapters(NodeHealth& health) {
  if (const std::optional<std::string> conf = find_slurm_conf(Environment::current())) {
    if (auto found = find_ambiguous_numbers(check_plugin(*conf, health)))
      health.findings.push_back(std::move(*found));
  }
  check_ssh(health);
}

}  // namespace gpufence::doctor

namespace gpufence {

Result<void> slurm_check() {
  const std::optional<std::string> conf = find_slurm_conf(Environment::current());
  if (!conf) return fail("this node has no slurm.conf");
  doctor::NodeHealth health;
  doctor::check_plugin(*conf, health);
  return require_sound(health, fail("no line of Slurm's plugstack.conf names spank_gpufence.so"));
}

Result<void> ssh_check() {
  doctor::NodeHealth health;
  doctor::check_ssh(health);
  return require_sound(health, fail("no session line of /etc/pam.d/sshd names pam_gpufence.so"));
}

}  // namespace gpufence
