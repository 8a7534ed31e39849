# shellcheck shell=bash
# The guard on a simulated node. Load after lib/node, lib/service and lib/leases; call these on the node.

# configure LINE...: replaces the settings.
configure() {
  printf '%s\n' "$@" >/etc/gpufence/config.new
  mv /etc/gpufence/config.{new,toml}
}

# The guard's programs on the node's top cgroup, or on the cgroup at that path.
guard_programs() { python3 "$SOURCE/tests/e2e/lib/device_programs.py" "$@" | grep -c gpufence_guard || true; }

# all_but INDEX...: what gpufence-probe prints on nvidia8 when only those GPUs are closed.
all_but() {
  # shellcheck disable=SC2046 # one index a word
  gpu_nodes $(printf '%s\n' {0..7} | grep -vxF -f <(printf '%s\n' "$@"))
}

opens() { [ "$(as "$1" gpufence-probe)" = "$2" ]; }
assert_opens() { assert_equal "$(as "$1" gpufence-probe)" "$2"; }

# listen NAME LAUNCHER...: starts one process, which prints the nodes of /dev/nvidiaN that it can open each time
# that `ask NAME` tells it to.
listen() {
  mkfifo -m 666 "$TMPDIR/$1".{ask,answer}
  # shellcheck disable=SC2016 # for the listener's shell
  "${@:2}" bash -c 'echo $$ >"$0.pid"; while read -r _ <"$0.ask"; do
      for node in /dev/nvidia[0-9]; do
        { true <$node; } 2>~/why && why= || read -r why <~/why
        [[ -n $why && $why != *"No such device"* ]] || echo -n "${node#/dev/nvidia}"
      done >"$0.answer"
    done' "$TMPDIR/$1" </dev/null &>"$TMPDIR/$1.log" &
  disown
  await test -s "$TMPDIR/$1.pid"
}
# shellcheck disable=SC2016 # for the inner shell
ask() { timeout 60 sh -c 'echo >"$0.ask"; cat "$0.answer"' "$TMPDIR/$1"; }

# start_service_with_uids_only: as on a kernel that tells a device program only the uid.
start_service_with_uids_only() {
  cc -shared -fPIC -o "$LAB/uids_only.so" "$SOURCE/tests/e2e/lib/uids_only.c" -ldl
  LD_PRELOAD=$LAB/uids_only.so start_service
}
