#include "container/engine.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "container/requests.h"

namespace gpufence::container {
namespace {

// Those of both programs: where they have one name, they agree on whether it takes a value.
constexpr Grammar kRunOptions{
    "d:detach disable-content-trust env-host help http-proxy init i:interactive no-healthcheck "
    "no-hostname no-hosts oom-kill-disable passwd privileged P:publish-all q:quiet read-only "
    "read-only-tmpfs replace rm rmi rootfs sig-proxy tls-verify t:tty unsetenv-all use-api-socket",
    "add-host annotation arch a:attach authfile blkio-weight blkio-weight-device cap-add cap-drop "
    "cert-dir cgroup-conf cgroup-parent cgroupns cgroups chrootdirs cidfile conmon-pidfile cpu-count "
    "cpu-percent cpu-period cpu-quota cpu-rt-period cpu-rt-runtime c:cpu-shares cpus cpuset-cpus "
    "cpuset-mems creds decryption-key detach-keys device device-cgroup-rule device-read-bps "
    "device-read-iops device-write-bps device-write-iops dns dns-opt dns-option dns-search domainname "
    "entrypoint e:env env-file env-merge expose gidmap gpus group-add group-entry health-cmd "
    "health-interval health-log-destination health-max-log-count health-max-log-size health-on-failure "
    "health-retries health-start-interval health-start-period health-startup-cmd health-startup-interval "
    "health-startup-retries health-startup-success health-startup-timeout health-timeout h:hostname "
    "hosts-file hostuser image-volume init-path ip ip6 ipc isolation kernel-memory l:label label-file "
    "link link-local-ip log-driver log-opt mac-address m:memory memory-reservation memory-swap "
    "memory-swappiness mount name net net-alias network network-alias oom-score-adj os passwd-entry "
    "personality pid pidfile pids-limit platform pod pod-id-file preserve-fd preserve-fds p:publish pull "
    "rdt-class requires restart retry retry-delay sdnotify seccomp-policy secret security-opt shm-size "
    "shm-size-systemd stop-signal stop-timeout subgidname subuidname sysctl systemd timeout tmpfs tz "
    "uidmap ulimit umask unsetenv u:user userns uts variant v:volume volume-driver volumes-from w:workdir"};
constexpr std::string_view kRefused =
    "create,start,restart,compose,container create,container start,container restart,container restore,"
    "container runlabel,container clone,pod create,pod start,pod restart,pod clone,kube play,play kube,"
    "service create,stack deploy";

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

// The guard knows a container by its cgroup, or else by its uid.
Result<Words> guard_options(const Situation& situation, const Engine& engine, bool keeps_cgroup) {
  const auto& [invocation, node, grant, plan, host, fence, variables] = situation;
  // A rootless container's uids count as its user's, and its monitor keeps the lease.
  if ((engine.is_rootless && !engine.is_remote) || grant.gpus.empty() || !host.find_hold) return Words();
  const bool takes_parent = !keeps_cgroup && invocation.find_any("cgroup-parent cgroups") == nullptr;
  const std::optional<HoldFacts> hold = host.find_hold(grant.job, takes_parent);
  if (!hold) return Words();

  Words options;
  if (!keeps_cgroup) {
    Words query = invocation.client();
    append(query, {"info", "--format", engine.cgroups_query});
    const std::string answer = host.ask(query);
    if (has_text(answer, "rootless")) return Words();
    if (!hold->parent.empty())
      options = {"--cgroup-parent", name_for_engine(hold->parent, answer.starts_with("systemd"))};
  }
  const bool is_known =
      hold->guard_tells_cgroups && (keeps_cgroup ? hold->opens_own_cgroup : !options.empty());
  if (is_known || !hold->is_guarded) return options;

  const std::string holder = std::to_string(hold->uid);
  const std::string named = invocation.value("user");
  const std::string_view user = split(named, ':').front();
  if (user.empty())
    append(options, {"--user", hold->uid == host.uid ? text("{}:{}", holder, host.gid) : holder});
  const bool root_is_exempt = keeps_cgroup || !hold->has_cgroup_v2;
  if (user.empty() || user == holder || (root_is_exempt && (user == "0" || user == "root"))) return options;
  return fail("as the user {}, the container could not open its GPUs", user)
      .hint(
          "they are closed to all but their holder, and here the guard can tell a container only by its uid")
      .hint(text("leave out --user, and it runs as the holder, uid {}", holder));
}

}  // namespace

Syntax engine_syntax(Grammar global) {
  return {global, kRunOptions, "run,container run", kRefused};
}

// From "Docker version 28.2.1, build ..." or "podman version 4.3.1".
std::pair<unsigned, unsigned> version_of(const Invocation& invocation, const Host& host) {
  const std::string answer = host.ask({invocation.head.front(), "--version"});
  const std::vector<std::string_view> parts = words(answer);
  const std::vector<std::string_view> numbers = split(parts.size() > 2 ? parts[2] : "", '.');
  if (numbers.size() < 2) return {0, 0};
  return {parse_number<unsigned>(numbers[0]).value_or(0), parse_number<unsigned>(numbers[1]).value_or(0)};
}

Result<Start> rewrite_for(const Situation& situation, const Engine& engine) {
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
  append(added, TRY(guard_options(situation, engine, keeps_cgroup)));

  Watch watch{invocation.client(), invocation.head.size(), invocation.is_on("detach"),
              invocation.value("cidfile")};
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

Result<Tolerance> examine_for_engine(const Invocation& invocation, const std::string& daemon) {
  if (!daemon.empty() && !daemon.starts_with("unix:")) {
    return fail("the container would start at {}, and gpufence knows only this machine's GPUs", daemon)
        .hint("run gpufence on that machine");
  }
  if (invocation.value("restart", "no") != "no") {
    return fail("with --restart the container would come back when its GPUs are someone else's")
        .hint("leave it out, or have a service manager start gpufence itself again");
  }
  return Tolerance::cgroup_only;
}

}  // namespace gpufence::container
