// Docker and Podman. A container of theirs has a /dev of its own and, as a rule, a cgroup outside the
// caller's, so it is given its GPUs by name.
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "container/requests.h"
#include "container/runtime.h"
#include "formats/toml.h"

namespace gpufence::container {
namespace {

// Those of both programs: where they have one name, they agree on whether it takes a value.
constexpr Grammar kRunOptions{
    "d:detach disable-content-trust env-host help http-proxy init i:interactive no-healthcheck no-hostname "
    "no-hosts oom-kill-disable passwd privileged P:publish-all q:quiet read-only read-only-tmpfs replace rm "
    "rmi rootfs sig-proxy tls-verify t:tty unsetenv-all use-api-socket",
    "add-host annotation arch a:attach authfile blkio-weight blkio-weight-device cap-add cap-drop cert-dir "
    "cgroup-conf cgroup-parent cgroupns cgroups chrootdirs cidfile conmon-pidfile cpu-count cpu-percent "
    "cpu-period cpu-quota cpu-rt-period cpu-rt-runtime c:cpu-shares cpus cpuset-cpus cpuset-mems creds "
    "decryption-key detach-keys device device-cgroup-rule device-read-bps device-read-iops device-write-bps "
    "device-write-iops dns dns-opt dns-option dns-search domainname entrypoint e:env env-file env-merge "
    "expose "
    "gidmap gpus group-add group-entry health-cmd health-interval health-log-destination "
    "health-max-log-count "
    "health-max-log-size health-on-failure health-retries health-start-interval health-start-period "
    "health-startup-cmd health-startup-interval health-startup-retries health-startup-success "
    "health-startup-timeout health-timeout h:hostname hosts-file hostuser image-volume init-path ip ip6 ipc "
    "isolation kernel-memory l:label label-file link link-local-ip log-driver log-opt mac-address m:memory "
    "memory-reservation memory-swap memory-swappiness mount name net net-alias network network-alias "
    "oom-score-adj os passwd-entry personality pid pidfile pids-limit platform pod pod-id-file preserve-fd "
    "preserve-fds p:publish pull rdt-class requires restart retry retry-delay sdnotify seccomp-policy secret "
    "security-opt shm-size shm-size-systemd stop-signal stop-timeout subgidname subuidname sysctl systemd "
    "timeout tmpfs tz uidmap ulimit umask unsetenv u:user userns uts variant v:volume volume-driver "
    "volumes-from w:workdir"};
constexpr std::string_view kRefused =
    "create,start,restart,compose,container create,container start,container restart,container restore,"
    "container runlabel,container clone,pod create,pod start,pod restart,pod clone,kube play,play kube,"
    "service create,stack deploy";
constexpr Syntax kDockerSyntax{
    {"D:debug h:help tls tlsverify v:version",
     "config c:context H:host l:log-level runtime storage-opt tlscacert tlscert tlskey"},
    kRunOptions,
    "run,container run",
    kRefused};
constexpr Syntax kPodmanSyntax{
    {"D:debug h:help noout r:remote syslog transient-store v:version",
     "cdi-spec-dir cgroup-manager config conmon c:connection events-backend hooks-dir identity imagestore "
     "log-level module namespace network-cmd-path network-config-dir out root runroot runtime runtime-flag "
     "ssh "
     "storage-driver storage-opt tmpdir url volumepath"},
    kRunOptions,
    "run,container run",
    kRefused};
// Podman wants a cgroup of the container's own for these.
constexpr std::string_view kNeedsCgroup =
    "blkio-weight blkio-weight-device cgroup-conf cgroup-parent cgroups cpu-period cpu-quota cpu-rt-period "
    "cpu-rt-runtime cpu-shares cpus cpuset-cpus cpuset-mems device-read-bps device-read-iops "
    "device-write-bps "
    "device-write-iops memory memory-reservation memory-swap memory-swappiness oom-kill-disable pid "
    "pids-limit "
    "pod pod-id-file systemd";

// What differs between the two programs, and between their installations.
struct Engine {
  std::vector<CdiDevice> cdi;    // those that it can use
  bool has_gpus_option = false;  // Docker's --gpus, through NVIDIA's hook
  bool has_nvidia_hook = false;  // one that runs by itself, and reads NVIDIA_VISIBLE_DEVICES
  bool has_init = false;
  bool is_rootless = false;
  bool stays_in_cgroup = false;
};

std::string value_of(const Invocation& invocation, std::string_view option,
                     const std::string& otherwise = "") {
  const Flag* flag = invocation.find(option);
  return flag != nullptr ? flag->value : otherwise;
}

// From "Docker version 28.2.1, build ..." or "podman version 4.3.1".
std::pair<unsigned, unsigned> version_of(const Invocation& invocation, const Host& host) {
  const std::string answer = host.ask({invocation.head.front(), "--version"});
  const std::vector<std::string_view> parts = words(answer);
  const std::vector<std::string_view> numbers = split(parts.size() > 2 ? parts[2] : "", '.');
  if (numbers.size() < 2) return {0, 0};
  return {parse_number<unsigned>(numbers[0]).value_or(0), parse_number<unsigned>(numbers[1]).value_or(0)};
}

// Asking the daemon would cost more than all the rest of the launch.
Engine docker_engine(const Invocation& invocation, const Host& host) {
  Engine engine{host.cdi_devices(), host.find("nvidia-container-runtime-hook").has_value()};
  const std::optional<bool> stated =
      Json::parse(host.read("/etc/docker/daemon.json")).value_or({})["features"]["cdi"].boolean();
  // From 28.3 on CDI needs no setting. --gpus works in those releases too.
  const bool has_cdi = stated ? *stated
                              : !engine.has_gpus_option && !engine.cdi.empty() &&
                                    version_of(invocation, host) >= std::pair(28U, 3U);
  if (!has_cdi) engine.cdi.clear();
  engine.has_init = true;
  return engine;
}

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
    for (const TomlSetting& setting : parse_toml(host.read(file), file).settings) {
      if (setting.key == Words{"engine", "runtime"}) runtime = setting.value.string().value_or("");
    }
  }
  runtime = value_of(invocation, "runtime", runtime);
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
  engine.is_rootless = !host.is_root;
  engine.stays_in_cgroup = !is_remote_podman(invocation, host) &&
                           invocation.find_any(kNeedsCgroup) == nullptr && runs_crun(invocation, host);
  return engine;
}

// A node that is not open to all belongs to a group, such as "render".
Words group_options(const Words& paths, const Situation& situation, const Engine& engine) {
  Words options;
  for (const std::string& path : paths) {
    const FileFacts file = situation.host.look(path).value_or(FileFacts{});
    const std::string group = engine.is_rootless ? "keep-groups" : std::to_string(file.group);
    const bool helps = (file.mode & S_IWOTH) == 0 && (file.mode & S_IWGRP) != 0;
    const bool may_add = !engine.is_rootless || situation.invocation.find("group-add") == nullptr;
    if (helps && may_add && !contains(options, group)) append(options, {"--group-add", group});
  }
  return options;
}

// The CDI names of `gpus`, if every one has one.
Words cdi_names(const Node& node, const std::vector<GpuRef>& gpus, const Engine& engine) {
  Words names;
  for (const GpuRef& ref : node.smallest_parts(gpus)) {
    const std::optional<std::string> name = cdi_name_of(node, ref, engine.cdi);
    if (!name) return {};
    names.push_back(*name);
  }
  return names;
}

Words device_options(const Situation& situation, const Engine& engine, Start& start) {
  const auto& [invocation, node, grant, plan, host, fence, variables] = situation;
  Words given;
  for (const Flag& flag : invocation.flags) append(given, flag.name == "device" ? sources_of(flag) : Words());
  Words options = group_options(device_paths(node, grant.gpus, host), situation, engine);
  for (const Runtime library : {Runtime::cuda, Runtime::rocm, Runtime::level_zero, Runtime::none}) {
    const std::vector<GpuRef> gpus = gpus_with(library, node, grant.gpus);
    const Words names = cdi_names(node, gpus, engine);
    // Named even beside NVIDIA's hook, whose own device rules are lost when systemd reloads.
    for (const std::string& device : names.empty() ? device_paths(node, gpus, host) : names) {
      if (!contains(given, device)) append(options, {"--device", device});
    }
    if (library != Runtime::cuda || gpus.empty()) continue;
    if (!names.empty()) {
      for (VariableChange& change : start.variables) {  // or a hook would do the work a second time
        if (change.name == "NVIDIA_VISIBLE_DEVICES") change.value = "void";
      }
    } else if (engine.has_gpus_option) {
      append(options, {"--gpus", text("\"device={}\"", join(node.ids_of(node.smallest_parts(gpus)), ","))});
    } else if (!engine.has_nvidia_hook) {
      start.warnings.push_back(
          fail("the container gets its GPUs, but not the driver's libraries, so CUDA will not start in it")
              .hint(
                  text("{} has neither NVIDIA's hook nor a CDI specification that it can use for these GPUs",
                       base_name(invocation.head.front())))
              .hint(
                  "an administrator installs the NVIDIA Container Toolkit and runs: nvidia-ctk cdi generate "
                  "--output=/etc/cdi/nvidia.yaml"));
    }
  }
  return options;
}

Start rewrite_for(const Situation& situation, const Engine& engine) {
  const Invocation& invocation = situation.invocation;
  const std::optional<Job>& job = situation.grant.job;
  const bool keeps_cgroup = engine.stays_in_cgroup && (job || situation.fence);
  // Rootless Podman 4 has systemd move it wherever there is a session bus, so no cgroup is promised for it.
  Start start{.stays_fenced = keeps_cgroup && situation.fence && !engine.is_rootless};
  start.variables = situation.variables(start.stays_fenced ? situation.fence.value_or(FenceKind::env)
                                                           : FenceKind::private_dev);
  Words added = device_options(situation, engine, start);
  for (const std::string& setting : settings_for_inside(start.variables)) append(added, {"--env", setting});
  // The client needs none of the values, but --env-host would pass on what should be unset.
  std::erase_if(start.variables, [](const VariableChange& change) { return change.value.has_value(); });
  if (keeps_cgroup) added.emplace_back("--cgroups=disabled");

  Watch watch{invocation.client(), invocation.head.size(), invocation.is_on("detach"),
              value_of(invocation, "cidfile")};
  if (job) {
    append(added, {"--label", text("gpufence.job={}-{}", job->scheduler, job->id)});
    const bool may_have_init =
        invocation.find("init") == nullptr ? engine.has_init : invocation.is_on("init");
    if (keeps_cgroup) {
      watch.last_resort = Watch::LastResort::cgroup;
    } else if (may_have_init && invocation.find_any("pid pod pod-id-file") == nullptr) {
      // Nothing inside a container can kill its first process, but an init ends with its child.
      watch.last_resort = Watch::LastResort::shell_inside;
      added.emplace_back("--init");
    }
  }
  // Podman's monitor is a descendant of the launch, and so holds its lease.
  if (job || !engine.stays_in_cgroup) start.watch = std::move(watch);
  start.command = invocation.with(added);
  return start;
}

Result<Tolerance> examine(const Invocation& invocation, const std::string& daemon) {
  if (!daemon.empty() && !daemon.starts_with("unix:")) {
    return fail("the container would start at {}, and gpufence knows only this machine's GPUs", daemon)
        .hint("run gpufence on that machine");
  }
  if (value_of(invocation, "restart", "no") != "no") {
    return fail("with --restart the container would come back when its GPUs are someone else's")
        .hint("leave it out, or have a service manager start gpufence itself again");
  }
  return Tolerance::cgroup_only;
}

Result<Tolerance> examine_docker(Invocation& invocation, const Host& host) {
  // After the subcommand Docker takes no global option: --runtime and --storage-opt are then its own.
  for (Flag& flag : invocation.flags) flag.is_global = false;
  return examine(invocation, value_of(invocation, "host", host.environment.get("DOCKER_HOST").value_or("")));
}

// The first rootless command leaves a process behind for good, to keep Podman's user namespace. Were that
// the launch, it would hold the lease.
void start_pause_process(const Invocation& invocation, const Host& host) {
  if (host.is_root || is_remote_podman(invocation, host)) return;
  if (const auto folder = host.environment.get("XDG_RUNTIME_DIR")) {
    const std::string pid = host.read(*folder + "/libpod/tmp/pause.pid");
    if (!pid.empty() && host.has(text("/proc/{}", trim(pid)))) return;
  }
  Words command = invocation.client();
  append(command, {"unshare", "true"});
  host.ask(command);
}

Result<Tolerance> examine_podman(Invocation& invocation, const Host& host) {
  const std::string url = value_of(invocation, "url", host.environment.get("CONTAINER_HOST").value_or(""));
  const std::string connection = host.environment.get("CONTAINER_CONNECTION").value_or(url);
  const Tolerance tolerance = TRY(examine(invocation, value_of(invocation, "connection", connection)));
  if (host.is_root || is_remote_podman(invocation, host)) return tolerance;
  if (host.environment.get("GPUFENCE_FENCE") == "namespace") {
    return fail("rootless Podman cannot work inside the namespace fence")
        .hint("start 'gpufence container' in place of the enclosing 'gpufence run', not inside it");
  }
  return tolerance;
}

Result<Start> rewrite_docker(const Situation& situation) {
  return rewrite_for(situation, docker_engine(situation.invocation, situation.host));
}

Result<Start> rewrite_podman(const Situation& situation) {
  return rewrite_for(situation, podman_engine(situation.invocation, situation.host));
}

}  // namespace

const ContainerRuntime& docker_runtime() {
  static constexpr ContainerRuntime kRuntime{kDockerSyntax, examine_docker, rewrite_docker};
  return kRuntime;
}

const ContainerRuntime& podman_runtime() {
  static constexpr ContainerRuntime kRuntime{kPodmanSyntax, examine_podman, rewrite_podman,
                                             start_pause_process};
  return kRuntime;
}

}  // namespace gpufence::container
