// Apptainer and Singularity. Their containers are plain descendants, so a fence holds them. Where there can
// be none, the container gets a /dev of its own, by --contain.
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "container/requests.h"
#include "container/runtime.h"
#include "formats/apptainer.h"

namespace gpufence::container {
namespace {

constexpr Syntax kSyntax{
    {"build-config d:debug h:help nocolor q:quiet s:silent v:verbose version", "c:config"},
    {"allow-setuid boot e:cleanenv compat compat32 c:contain C:containall disable-cache docker-login "
     "f:fakeroot ignore-fakeroot-command ignore-subuid ignore-userns intel-hpu i:ipc keep-layers "
     "keep-privs n:net no-compat no-eval no-home no-https no-init no-nv no-oci no-pid no-privs no-rocm "
     "no-setgroups no-tmp-sandbox no-umask nohttps nv nvccli oci oom-kill-disable passphrase p:pid rocm "
     "sharens sif-fuse tmp-sandbox underlay unsquash u:userns uts w:writable writable-tmpfs",
     "add-caps app apply-cgroups authfile B:bind blkio-weight blkio-weight-device cdi-dirs containlibs "
     "cpu-shares cpus cpuset-cpus cpuset-mems cwd data device dmtcp-launch dmtcp-restart dns docker-host "
     "docker-password docker-username drop-caps env env-file fusemount gpus H:home hostname memory "
     "memory-reservation memory-swap mount netns-path network network-args no-env no-mount o:overlay "
     "pem-path pid-file pids-limit pwd runscript-timeout S:scratch security s:shell tmpdir W:workdir"},
    "exec,run,shell,test,instance start,instance run",
    "oci create,oci run,oci start",
};
constexpr std::string_view kLimits =
    "apply-cgroups blkio-weight blkio-weight-device cpu-shares cpus cpuset-cpus cpuset-mems memory "
    "memory-reservation memory-swap oom-kill-disable pids-limit";
// What a job may need of /dev besides its GPUs, and --contain leaves out.
constexpr std::string_view kOtherDevices = "cxi full fuse gdrdrv hfi1 infiniband knem kvm xpmem";

// One installation, and the settings that a command line gets from it and from the environment.
class Installation {
 public:
  Installation(const Invocation& invocation, const Host& host) : invocation_(invocation), host_(host) {
    const std::string program = host.find(invocation.head.front()).value_or("");
    name_ = base_name(program) == "singularity" ? "singularity" : "apptainer";
    prefix_ = parent_path(parent_path(program));
    const std::string folder = text("{}/etc/{}", prefix_, name_);
    folder_ = host.has(folder) ? folder : "/etc/" + name_;
    config_ = file(name_ + ".conf");
  }

  const char* variable_prefix() const { return name_ == "apptainer" ? "APPTAINERENV_" : "SINGULARITYENV_"; }
  std::string file(const std::string& name) const { return host_.read(text("{}/{}", folder_, name)); }

  Words settings(std::string_view key) const {
    Words values;
    for (const ApptainerLine& line : apptainer_lines(config_)) {
      if (line.key == key) values.emplace_back(line.value);
    }
    return values;
  }

  std::optional<std::string> variable(std::string_view option) const {
    std::string name(option);
    for (char& c : name) c = c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
    const std::optional<std::string> value = host_.environment.get("APPTAINER_" + name);
    return value ? value : host_.environment.get("SINGULARITY_" + name);
  }

  // By one of these options, or by its variable.
  bool is_on(std::string_view options) const {
    const std::vector<std::string_view> names = words(options);
    return std::any_of(names.begin(), names.end(), [&](std::string_view name) {
      return invocation_.find(name) != nullptr ? invocation_.is_on(name)
                                               : !means_off(variable(name).value_or("0"));
    });
  }

  bool is_contained() const { return is_on("contain containall compat boot"); }
  bool has_minimal_dev() const { return is_contained() || contains(settings("mount dev"), "minimal"); }
  bool is_instance() const { return invocation_.subcommand.starts_with("instance") || is_on("sharens"); }
  // For a cgroup of its own, which is outside the caller's.
  bool leaves_cgroup() const { return is_on(kLimits) || (is_instance() && host_.is_root()); }

  // Its own starter, or newuidmap. Neither works in the namespace fence.
  bool needs_setuid() const {
    if (host_.is_root()) return false;
    if (is_on("fakeroot")) return true;
    if (is_on("userns") || contains(settings("allow setuid"), "no")) return false;
    Words places = host_.list(prefix_ + "/lib");  // Debian keeps it under the architecture's name
    std::erase_if(places, [](const std::string& place) { return !has_text(base_name(place), "-linux-"); });
    append(places, {prefix_ + "/libexec", prefix_ + "/lib"});
    return std::any_of(places.begin(), places.end(), [&](const std::string& place) {
      const std::optional<FileFacts> starter = host_.look(text("{}/{}/bin/starter-suid", place, name_));
      return starter && (starter->mode & S_ISUID) != 0;
    });
  }

 private:
  const Invocation& invocation_;
  const Host& host_;
  std::string name_, prefix_, folder_, config_;
};

void add_list(Words& options, const char* option, const Words& values) {
  if (!values.empty()) append(options, {option, join(values, ",")});
}

// The libraries and programs that --nv or --rocm would bring in, going by the same list.
Words driver_options(std::string_view list, const Host& host) {
  const std::string cache = host.ask({"/sbin/ldconfig", "-p"});
  Words libraries;
  Words names;
  Words programs;
  for (const std::string_view line : lines(list)) {
    const std::string entry(trim(line));
    if (entry.empty() || entry.starts_with('#')) continue;
    if (!has_text(entry, ".so")) {
      if (entry.starts_with('/') && host.has(entry)) programs.push_back(entry);
      const auto program = entry.starts_with('/') ? std::nullopt : host.find(entry);
      if (program) programs.push_back(text("{}:/usr/bin/{}", *program, base_name(entry)));
      continue;
    }
    for (const std::string_view cached : lines(cache)) {  // "libcuda.so.1 (libc6,x86-64) => /usr/lib64/..."
      if (!trim(cached).starts_with(entry)) continue;
      const std::vector<std::string_view> parts = words(cached);
      if (parts.size() < 4 || !has_text(parts[1], "64") || contains(names, parts[0])) continue;
      names.emplace_back(parts[0]);
      libraries.emplace_back(parts.back());
    }
  }
  Words options;
  add_list(options, "--containlibs", libraries);
  add_list(options, "--bind", programs);
  return options;
}

// --contain, and then everything back that it takes away, except the other GPUs.
Words contain_only_devices(const Invocation& invocation, const Installation& installation, const Host& host) {
  Words options{"--contain"};
  Words binds = installation.settings("bind path");
  std::erase_if(binds, [](const std::string& bind) {
    return bind == "/etc/hosts" || bind == "/etc/localtime" || bind == "/dev" || bind.starts_with("/dev/");
  });
  const std::string unwanted = text(",{},", invocation.value("no-mount"));
  const auto wants = [&](std::string_view name) {
    return !has_text(unwanted, text(",{},", name)) &&
           !contains(installation.settings(text("mount {}", name)), "no");
  };
  if (!wants("bind-paths")) binds.clear();
  if (wants("tmp")) append(binds, {"/tmp", "/var/tmp"});
  // MPI ranks share memory through it. A source that starts with /dev would be passed over.
  binds.emplace_back("/proc/self/root/dev/shm:/dev/shm");
  for (const std::string& path : host.list("/dev")) {
    for (const std::string_view name : words(kOtherDevices)) {
      if (base_name(path).starts_with(name)) binds.push_back(path);
    }
  }
  const std::optional<std::string> home = host.environment.get("HOME");
  const bool adds_home = home && wants("home") && !installation.is_on("home no-home");
  if (adds_home) append(options, {"--home", *home});
  const bool is_bound = host.folder == "/" || host.folder == "/dev" || host.folder.starts_with("/dev/") ||
                        contains(binds, host.folder) || (adds_home && host.folder == *home);
  const bool can_be_written = host.folder.find_first_of(",:") == std::string::npos;
  if (wants("cwd") && !is_bound && can_be_written) binds.push_back(host.folder);
  if (wants("cwd") && !installation.is_on("pwd cwd") && !installation.is_instance())
    append(options, {"--pwd", host.folder});
  add_list(options, "--bind", binds);
  return options;
}

bool is_switched_on(const Start& start, const char* variable) {
  return contains(start.variables, VariableChange{variable, "1"});
}

// --nv and --rocm would fill a /dev of the container's own with every GPU, so their work is done here.
Words with_own_devices(const Situation& situation, const Installation& installation, Start& start) {
  Invocation invocation = situation.invocation;
  const Host& host = situation.host;
  Words added =
      installation.has_minimal_dev() ? Words() : contain_only_devices(invocation, installation, host);
  append(added, {"--no-nv", "--no-rocm"});
  add_list(added, "--bind", device_paths(situation.node, situation.grant.gpus, host));
  if (is_switched_on(start, "APPTAINER_NV") || installation.is_on("nv nvccli"))
    append(added, driver_options(installation.file("nvliblist.conf"), host));
  if (is_switched_on(start, "APPTAINER_ROCM") || installation.is_on("rocm"))
    append(added, driver_options(installation.file("rocmliblist.conf"), host));
  std::erase_if(invocation.flags,
                [](const Flag& flag) { return contains(words("nv nvccli rocm"), flag.name); });
  for (const std::string_view name : words("APPTAINER_NV APPTAINER_NVCCLI APPTAINER_ROCM SINGULARITY_NV "
                                           "SINGULARITY_NVCCLI SINGULARITY_ROCM")) {
    std::erase_if(start.variables, [&](const VariableChange& change) { return change.name == name; });
    start.variables.push_back({std::string(name), std::nullopt});
  }
  return invocation.with(added);
}

// In a minimal /dev, --nv puts only /dev/nvidia*, and nothing puts an Intel GPU.
Words with_fence(const Situation& situation, const Installation& installation, const Start& start) {
  Words added;
  if (installation.has_minimal_dev()) {
    const bool has_nv = is_switched_on(start, "APPTAINER_NV") || installation.is_on("nv nvccli");
    const bool has_rocm = is_switched_on(start, "APPTAINER_ROCM") || installation.is_on("rocm");
    Words paths = device_paths(situation.node, situation.grant.gpus, situation.host);
    std::erase_if(
        paths, [&](const std::string& path) { return path.starts_with("/dev/nvidia") ? has_nv : has_rocm; });
    add_list(added, "--bind", paths);
  }
  return situation.invocation.with(added);
}

Result<Tolerance> examine(Invocation& invocation, const Host& host) {
  TRY(require_mounts(host));
  // That joins a running container, which has the GPUs that it was started with.
  const size_t image = invocation.rest.front() == "--" && invocation.rest.size() > 1 ? 1 : 0;
  if (invocation.rest[image].starts_with("instance://")) invocation.starts = false;
  const Installation installation(invocation, host);
  if (installation.is_on("oci") ||
      (contains(installation.settings("oci mode"), "yes") && !installation.is_on("no-oci"))) {
    return fail("gpufence cannot choose the GPUs of a container in Singularity's OCI mode")
        .hint("use the native mode (--no-oci), or Podman");
  }
  return installation.needs_setuid() || installation.leaves_cgroup() ? Tolerance::cgroup_only
                                                                     : Tolerance::any_fence;
}

Result<Start> rewrite_apptainer(const Situation& situation) {
  const Installation installation(situation.invocation, situation.host);
  if (installation.is_instance() && installation.leaves_cgroup() && situation.grant.job) {
    return fail("this instance would move to a cgroup of its own, and outlive {}",
                describe(*situation.grant.job))
        .hint(situation.host.is_root()
                  ? "every instance of root's does; use 'exec' or 'run'"
                  : "leave out its limits, such as --memory: the job's limits hold for it");
  }
  const bool is_held =
      situation.fence == FenceKind::private_dev || (situation.fence && !installation.leaves_cgroup());
  Start start{.stays_fenced = is_held || situation.plan.closed_nodes.empty()};
  start.variables = situation.variables(start.stays_fenced ? situation.fence.value_or(FenceKind::env)
                                                           : FenceKind::private_dev);
  std::erase_if(start.variables, [&](const VariableChange& change) {
    return change.value && ((change.name.ends_with("_NV") && installation.is_on("no-nv")) ||
                            (change.name.ends_with("_ROCM") && installation.is_on("no-rocm")));
  });
  if (start.stays_fenced) {
    // The kernel would refuse the way in which --nv and --rocm bind a folder of the fence's /dev.
    const bool is_piecemeal = situation.fence == FenceKind::private_dev && installation.has_minimal_dev();
    start.command = is_piecemeal ? with_own_devices(situation, installation, start)
                                 : with_fence(situation, installation, start);
  } else {
    // No user namespace is made for this /dev, so MPI needs no help.
    std::erase_if(start.variables, [](const VariableChange& change) {
      return change.name.starts_with("OMPI_") || change.name.starts_with("UCX_");
    });
    start.command = with_own_devices(situation, installation, start);
    Invocation from_variables;
    for (const char* name : {"bind", "bindpath", "mount"}) {
      const std::string value = installation.variable(name).value_or("");
      from_variables.flags.push_back({"bind", value, {text("--{}", name), value}});
    }
    TRY(refuse_other_gpus(from_variables, situation.node, situation.grant, situation.plan, situation.host,
                          false));
  }
  // These outlast --cleanenv, and win over the image's own values.
  for (const std::string& setting : settings_for_inside(start.variables)) {
    const size_t equals = setting.find('=');
    const std::string name = installation.variable_prefix() + setting.substr(0, equals);
    std::erase_if(start.variables, [&](const VariableChange& change) { return change.name == name; });
    start.variables.push_back({name, setting.substr(equals + 1)});
  }
  // With a session bus, an instance has systemd move it out of the fence and the job.
  if (installation.is_instance() && !installation.leaves_cgroup())
    start.variables.push_back({"DBUS_SESSION_BUS_ADDRESS", std::nullopt});
  return start;
}

}  // namespace

const ContainerRuntime& apptainer_runtime() {
  static constexpr ContainerRuntime kRuntime{kSyntax, examine, rewrite_apptainer};
  return kRuntime;
}

}  // namespace gpufence::container
