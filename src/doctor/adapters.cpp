#include "doctor/adapters.h"

#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "base/json.h"
#include "base/quote.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/service_client.h"
#include "formats/elf.h"
#include "formats/pam.h"
#include "process/proc_files.h"
#include "schedulers/htcondor/config_files.h"
#include "schedulers/pbs/grant.h"
#include "schedulers/slurm/conf_file.h"
#include "schedulers/slurm/gpu_list.h"
#include "schedulers/slurm/plugstack.h"

namespace gpufence::doctor {
namespace {

constexpr size_t kLargestPlugin = size_t{64} << 20;

// One adapter's share of the report.
class Verdicts {
 public:
  Verdicts(NodeHealth& health, const char* id) : health_(health), id_(id), before_(health.findings.size()) {}

  void fault(const Place& place, std::string message, std::string fix, Severity severity = Severity::error) {
    health_.findings.push_back({id_, severity, std::move(message), std::move(fix), place.file, place.line});
  }
  void gap(std::string what) { health_.unchecked.push_back(std::move(what)); }
  void unless_faulty(std::string sound) {
    if (health_.findings.size() == before_) health_.sound.push_back(std::move(sound));
  }

 private:
  NodeHealth& health_;
  const char* id_;
  size_t before_;
};

bool is_on_cgroup_v2() {
  return !own_cgroups().value_or({}).v1;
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

void check_plugin_file(const SpankPlugin& plugin, Verdicts& verdicts) {
  if (!plugin.path.starts_with('/'))
    return verdicts.gap("the Slurm plugin: plugstack.conf gives no full path");
  const Result<std::string> content = read_file(plugin.path, kLargestPlugin);
  const uint32_t built = content ? exported_number(*content, "plugin_version").value_or(0) : 0;
  std::array<char, PATH_MAX> real{};
  const std::string file = realpath(plugin.path.c_str(), real.data()) != nullptr ? real.data() : plugin.path;
  const std::string rebuild = text("as root, run {} and restart slurmd",
                                   shell_word(text("{}/libexec/gpufence/build-slurm-plugin",
                                                   parent_path(parent_path(parent_path(file))))));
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

void check_slurm(NodeHealth& health) {
  const std::optional<std::string> conf = find_slurm_conf(Environment::current());
  if (!conf) return;
  Verdicts verdicts(health, "slurm-plugin");
  Sources sources;
  std::string plugstack = "plugstack.conf";
  std::string tracker = "proctrack/cgroup";
  std::optional<Fault> fault =
      read_slurm_file(*conf, sources, [&](const SlurmLine& line) -> std::optional<Fault> {
        plugstack = line.value("PlugStackConfig").value_or(std::string(plugstack));
        tracker = line.value("ProctrackType").value_or(std::string(tracker));
        return std::nullopt;
      });
  const Plugstack stack = read_plugstack(sources.locate(plugstack, folder_of(*conf)), sources);
  if (!fault) fault = stack.fault;
  if (fault) verdicts.gap("Slurm's settings: " + fault->as_error().message);
  for (const SpankPlugin& plugin : stack.plugins) {
    if (plugin.name != "spank_gpufence.so") continue;
    if (plugin.required) {
      verdicts.fault(plugin.place,
                     "the Slurm plugin is 'required', which stops slurmd after the next upgrade of Slurm",
                     "write 'optional': a task that cannot be fenced fails all the same", Severity::warning);
    }
    if (is_on_cgroup_v2() && !has_text(lower(tracker), "cgroup"))
      verdicts.fault({*conf}, "on cgroup v2 the Slurm plugin cannot fence with " + tracker,
                     "set ProctrackType=proctrack/cgroup");
    check_plugin_file(plugin, verdicts);
  }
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
  verdicts.unless_faulty("PAM module");
}

void check_htcondor(NodeHealth& health) {
  const std::optional<std::string> path = find_condor_config();
  if (!path) return;
  Verdicts verdicts(health, "condor-wrapper");
  Sources sources;
  const CondorConfig config = read_condor_config({*path}, sources);
  if (config.fault) verdicts.gap("HTCondor's settings: " + config.fault->as_error().message);
  const CondorValue wrapper = config.settings.get("USER_JOB_WRAPPER", "STARTER").value_or(CondorValue{});
  if (!wrapper.content.ends_with("/gpufence/condor-wrapper")) return;
  if (wrapper.certain && access(wrapper.content.c_str(), X_OK) != 0) {
    verdicts.fault(wrapper.place, fail_errno("HTCondor's jobs cannot start: {}", wrapper.content).message,
                   "see 'gpufence setup condor'");
  }
  const std::string launcher = text("{}/condor-launch", parent_path(wrapper.content));
  if (wrapper.certain && exists(wrapper.content) && access(launcher.c_str(), X_OK) != 0)
    verdicts.fault(wrapper.place, fail_errno("HTCondor's jobs cannot start: {}", launcher).message,
                   "install gpufence again");
  if (const Result<void> greeted = greet_service(); !greeted) {
    verdicts.fault(wrapper.place, "HTCondor's wrapper needs the service: " + greeted.error().message,
                   "see 'gpufence setup service'");
  }
  verdicts.unless_faulty("HTCondor wrapper");
}

void check_hook_settings(const std::string& path, std::string_view settings, Verdicts& verdicts) {
  const std::string fix = "run the lines that 'gpufence setup pbs' prints on the server";
  const auto events = split(field(settings, "event", '=').value_or(""), ',');
  for (const char* event :
       {"execjob_launch", "execjob_attach", "execjob_end", "execjob_abort", "exechost_startup"}) {
    if (!contains(events, event))
      return verdicts.fault({path}, text("the PBS hook does not run at {}", event), fix);
  }
  const auto order_in = [](std::string_view hook) {
    return parse_number<int>(field(hook, "order", '=').value_or("1")).value_or(1);
  };
  const Result<std::string> stock = read_file(path_in(folder_of(path), "pbs_cgroups.HK"));
  if (stock && field(*stock, "enabled", '=') != "false" && order_in(settings) <= order_in(*stock))
    verdicts.fault({path}, "the stock cgroups hook runs after gpufence's, and moves jobs out of their fence",
                   fix);
}

void check_pbs(NodeHealth& health) {
  const std::string hook =
      find_pbs_mom_home(Environment::current()).value_or("") + "/mom_priv/hooks/gpufence";
  if (is_absent(hook + ".HK")) return;
  Verdicts verdicts(health, "pbs-hook");
  const Result<std::string> settings = read_file(hook + ".HK");
  if (!settings) return verdicts.gap("the PBS hook: " + settings.error().message);
  if (field(*settings, "enabled", '=') == "false") return verdicts.unless_faulty("PBS hook disabled");
  check_hook_settings(hook + ".HK", *settings, verdicts);
  const std::string script = read_file(hook + ".PY").value_or("");
  const std::string helper =
      string_in(parse_json(field(script, "HELPER", '=').value_or("")).value_or({})).value_or("its helper");
  if (access(helper.c_str(), X_OK) != 0)
    verdicts.fault({hook + ".PY"}, fail_errno("the PBS hook cannot run {}", helper).message,
                   "install gpufence there");
  verdicts.unless_faulty("PBS hook");
}

}  // namespace

void check_adapters(NodeHealth& health) {
  check_slurm(health);
  check_ssh(health);
  check_htcondor(health);
  check_pbs(health);
}

}  // namespace gpufence::doctor
