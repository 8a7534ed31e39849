// Docker. Its daemon starts every container, so none is in the caller's fence or job.
#include "base/json.h"
#include "container/engine.h"

namespace gpufence::container {
namespace {

constexpr Grammar kGlobalOptions{
    "D:debug h:help tls tlsverify v:version",
    "config c:context H:host l:log-level runtime storage-opt tlscacert tlscert tlskey"};

// Asking the daemon would cost more than all the rest of the launch.
Engine docker_engine(const Invocation& invocation, const Host& host) {
  Engine engine{host.cdi_devices(), host.find("nvidia-container-runtime-hook").has_value()};
  const std::optional<bool> stated = boolean_in(
      member(member(parse_json(host.read("/etc/docker/daemon.json")).value_or({}), "features"), "cdi"));
  // From 28.3 on CDI needs no setting. --gpus works in those releases too.
  const bool has_cdi = stated ? *stated
                              : !engine.has_gpus_option && !engine.cdi.empty() &&
                                    version_of(invocation, host) >= std::pair(28U, 3U);
  if (!has_cdi) engine.cdi.clear();
  engine.has_init = true;
  engine.cgroups_query = "{{.CgroupDriver}} {{.SecurityOptions}}";
  return engine;
}

Result<Tolerance> examine_docker(Invocation& invocation, const Host& host) {
  // After the subcommand Docker takes no global option: --runtime and --storage-opt are then its own.
  for (Flag& flag : invocation.flags) flag.is_global = false;
  return examine_for_engine(invocation,
                            invocation.value("host", host.environment.get("DOCKER_HOST").value_or("")));
}

Result<Start> rewrite_docker(const Situation& situation) {
  return rewrite_for(situation, docker_engine(situation.invocation, situation.host));
}

}  // namespace

const ContainerRuntime& docker_runtime() {
  static const ContainerRuntime kRuntime{engine_syntax(kGlobalOptions), examine_docker, rewrite_docker};
  return kRuntime;
}

}  // namespace gpufence::container
