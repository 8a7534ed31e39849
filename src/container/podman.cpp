// Podman, rootful and rootless. With crun its containers can stay in the caller's cgroup.
#include "base/files.h"
#include "base/text.h"
#include "container/engine.h"
#include "formats/toml.h"

namespace gpufence::container {
namespace {

constexpr Grammar kGlobalOptions{
    "D:debug h:help noout r:remote syslog transient-store v:version",
    "cdi-spec-dir cgroup-manager config conmon c:connection events-backend hooks-dir identity imagestore "
    "log-level module namespace network-cmd-path network-config-dir out root runroot runtime runtime-flag "
    "ssh storage-driver storage-opt tmpdir url volumepath"};
// Podman wants a cgroup of the container's own for these.
constexpr std::string_view kNeedsCgroup =
    "blkio-weight blkio-weight-device cgroup-conf cgroup-parent cgroups cpu-period cpu-quota "
    "cpu-rt-period cpu-rt-runtime cpu-shares cpus cpuset-cpus cpuset-mems device-read-bps "
    "device-read-iops device-write-bps device-write-iops memory memory-reservation memory-swap "
    "memory-swappiness oom-kill-disable pid pids-limit pod pod-id-file systemd";

bool is_remote_podman(const Invocation& invocation, const Host& host) {
  return invocation.is_on("remote") || invocation.find("url") != nullptr ||
         host.environment.has("CONTAINER_HOST");
}

// Only crun can leave a container in its caller's cgroup. Podman prefers it unless told otherwise.
bool runs_crun(const Invocation& invocation, const Host& host) {
  Words files{"/usr/share/containers/containers.conf", "/etc/containers/containers.conf"};
  append(files, host.list("/etc/containers/containers.conf.d"));
  const std::string home = host.environment.get("HOME").value_or("");
  files.push_back(host.environment.get("XDG_CONFIG_HOME").value_or(home + "/.config") +
                  "/containers/containers.conf");
  if (const auto only = host.environment.get("CONTAINERS_CONF")) files = {*only};
  std::string runtime = "crun";
  for (const std::string& file : files) {
    for (const TomlSetting& setting : parse_toml(host.read(file)).settings) {
      if (setting.key == Words{"engine", "runtime"}) runtime = setting.value.string.value_or("");
    }
  }
  runtime = invocation.value("runtime", runtime);
  return base_name(runtime) == "crun" && host.find(runtime);
}

Engine podman_engine(const Invocation& invocation, const Host& host) {
  Engine engine{host.cdi_devices()};
  // Podman 4 rejects a whole specification that is newer than its own library.
  const auto is_new = [](const CdiDevice& device) { return device.version > "0.5.0"; };
  if (std::any_of(engine.cdi.begin(), engine.cdi.end(), is_new) && version_of(invocation, host).first < 5)
    std::erase_if(engine.cdi, is_new);
  for (const char* folder : {"/usr/share/containers/oci/hooks.d", "/etc/containers/oci/hooks.d"})
    engine.has_nvidia_hook |= host.has(text("{}/oci-nvidia-hook.json", folder));
  engine.has_init = host.has("/usr/libexec/podman/catatonit") || host.find("catatonit");
  engine.is_rootless = !host.is_root();
  engine.cgroups_query = "{{.Host.CgroupManager}} {{if .Host.Security.Rootless}}rootless{{end}}";
  engine.is_remote = is_remote_podman(invocation, host);
  engine.stays_in_cgroup =
      !engine.is_remote && invocation.find_any(kNeedsCgroup) == nullptr && runs_crun(invocation, host);
  return engine;
}

// The first rootless command leaves a process behind for good, to keep Podman's user namespace. Were that
// the launch, it would hold the lease.
void start_pause_process(const Invocation& invocation, const Host& host) {
  if (host.is_root() || is_remote_podman(invocation, host)) return;
  const std::string tmp = host.environment.get("TMPDIR").value_or("/tmp");
  for (const std::string& folder : {text("/run/user/{}", host.uid), text("{}/podman-run-{}", tmp, host.uid),
                                    text("{}/storage-run-{}", tmp, host.uid)}) {
    const std::string pid =
        host.read(host.environment.get("XDG_RUNTIME_DIR").value_or(folder) + "/libpod/tmp/pause.pid");
    if (!pid.empty() && host.has(text("/proc/{}", trim(pid)))) return;
  }
  Words command = invocation.client();
  append(command, {"unshare", "true"});
  host.ask(command);
}

Result<Tolerance> examine_podman(Invocation& invocation, const Host& host) {
  const std::string url = invocation.value("url", host.environment.get("CONTAINER_HOST").value_or(""));
  const std::string connection = host.environment.get("CONTAINER_CONNECTION").value_or(url);
  const Tolerance tolerance = TRY(examine_for_engine(invocation, invocation.value("connection", connection)));
  if (is_remote_podman(invocation, host)) return tolerance;
  TRY(require_mounts(host));
  if (host.is_root()) return tolerance;
  if (host.environment.get("GPUFENCE_FENCE") == "namespace") {
    return fail("rootless Podman cannot work inside the namespace fence")
        .hint("start 'gpufence container' in place of the enclosing 'gpufence run', not inside it");
  }
  return tolerance;
}

Result<Start> rewrite_podman(const Situation& situation) {
  return rewrite_for(situation, podman_engine(situation.invocation, situation.host));
}

}  // namespace

const ContainerRuntime& podman_runtime() {
  static const ContainerRuntime kRuntime{engine_syntax(kGlobalOptions), examine_podman, rewrite_podman,
                                         start_pause_process};
  return kRuntime;
}

}  // namespace gpufence::container
