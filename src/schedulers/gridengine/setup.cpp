// `gpufence setup gridengine`.
#include "base/quote.h"
#include "schedulers/gridengine/tools.h"
#include "schedulers/hook.h"

namespace gpufence::gridengine {

// The setting is the host's own, because a host that lacks its shepherd_cmd goes into the error state.
Result<std::string> setup() {
  const std::string hook = TRY(hook_path("gridengine-shepherd"));
  if (shell_word(hook) != hook)
    return fail("Grid Engine cannot take the path {}", hook).hint("install gpufence under a plainer prefix");
  return text(
      R"sh(# Run this as root on each GPU host. It sets shepherd_cmd in that host's own configuration.
(
  set -e
  host=$(hostname) folder=$(mktemp -d)
  trap 'rm -r "$folder"' EXIT
  cd "$folder"
  if qconf -sconf "$host" >own.txt 2>/dev/null; then change=-Mconf; else change=-Aconf; fi
  if qconf -sconf | cat - own.txt | grep '^shepherd_cmd ' | tail -n 1 | grep -Eiv ' none$|/gridengine-shepherd$'; then
    echo 'That wrapper stays. End it with: exec {0} "$@"' >&2
    exit 1
  fi
  {{ sed -e 1d -e '/^shepherd_cmd /d' own.txt; echo 'shepherd_cmd {0}'; }} >"$host"
  qconf $change "$host"
  if [ $change = -Aconf ]; then # sge_execd looks for a new one only when the global one is saved
    qconf -sconf >all.txt
    sed 1d all.txt >global
    qconf -Mconf global
  fi
)
# Jobs ask with -l gpu=N. If the cluster has no such consumable, add this line with qconf -mc:
#   gpu gpu INT <= YES YES 0 0
# and tell it how many GPUs each host has:
#   qconf -mattr exechost complex_values gpu=N HOST
# Remove any prolog or starter that chooses GPUs. With Open Cluster Scheduler or Gridware 9.1 and later,
# also put ENABLE_SYSTEMD=false in the host's execd_params.
)sh",
      hook);
}

}  // namespace gpufence::gridengine
