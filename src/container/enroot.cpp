// enroot. Its containers are plain descendants that share the caller's /dev, so any fence holds them, but
// they inherit no variable. Its NVIDIA hook reads the variables of enroot's own process.
#include "base/text.h"
#include "container/runtime.h"

namespace gpufence::container {
namespace {

constexpr Syntax kSyntax{
    {"h:help", ""},
    {"r:root w:rw net pid ipc uts", "c:conf m:mount e:env rc gpus"},
    "start",
    "batch",
};

Result<Tolerance> examine(Invocation& /*invocation*/, const Host& host) {
  TRY(require_mounts(host));
  return Tolerance::any_fence;
}

Result<Start> rewrite_enroot(const Situation& situation) {
  Start start{.variables = situation.variables(situation.fence.value_or(FenceKind::env)),
              .stays_fenced = true};
  Words added;
  for (const std::string& setting : settings_for_inside(start.variables)) append(added, {"--env", setting});
  // Under ENROOT_RESTRICT_DEV nothing else brings these in. NVIDIA's own nodes are left to the hook.
  for (const std::string& path : device_paths(situation.node, situation.grant.gpus, situation.host)) {
    if (!path.starts_with("/dev/nvidia"))
      append(added, {"--mount", text("{0}:{0}:none:x-create=file,bind,rw,nosuid,noexec,private", path)});
  }
  start.command = situation.invocation.with(added);
  return start;
}

}  // namespace

const ContainerRuntime& enroot_runtime() {
  static constexpr ContainerRuntime kRuntime{kSyntax, examine, rewrite_enroot};
  return kRuntime;
}

}  // namespace gpufence::container
