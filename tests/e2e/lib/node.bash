# shellcheck shell=bash
# A simulated node for end-to-end tests: gpufence-sim, in private network (loopback only), PID, UTS and IPC
# namespaces. Starting one takes a fraction of a second, and entering it a few milliseconds.
#
#   load lib/common
#   load lib/node
#   setup_file() { start_node --node mig --cgroup v1; }    # or in setup or a test, for a node of its own
#   teardown_file() { stop_node; }                         # then in teardown
#
#   probe() { as user1 gpufence run -G 0 gpufence-probe; }
#   @test "..." {
#     run on_node probe                                    # a program, or any shell function
#     run on_node as user1 gpufence list
#     run on_node sh -c 'echo broken >/proc/driver/nvidia/version'
#     run with_node --node amd -- gpufence list            # start, run one command, stop
#   }
#
# on_node runs its command as root, in $LAB/tmp, with the caller's exported variables. A function runs in a
# new bash with `set -e`, and can call the test file's other functions and common.bash's (not `skip`; `try`
# stands in for `run`). A daemon that it starts lives until stop_node; redirect its output, or `run` waits for it.
#
# On the node:
#   host name gpunode; users user1 to user4 (uids from 61001), with homes in $LAB/home
#   as USER COMMAND...    runs a program as that user, in the user's home
#   $BUILD, $SOURCE       the build and the checkout, where every user can read them; $BUILD/bin is in PATH,
#                         and its programs are in /usr/local/bin too, for logins
#   $LAB (/run/lab)       scratch; $LAB/tmp is $TMPDIR. /etc, /run, /dev, /tmp, /var/log and /usr/local/bin are
#                         private and may be changed. $BATS_TEST_TMPDIR and $BATS_FILE_TMPDIR are shared, for root.
# From outside, $NODE_ROOT/PATH is the node's PATH. Process ids inside are not those outside.
#
# The default node, nvidia8, by index (gpu_uuid INDEX and gpu_nodes INDEX... print these):
#   index    0    1    2    3    4    5    6    7      card0 is the board's display controller, and stays open
#   nvidia   2    3    0    1    6    7    4    5
#   card     6    5    8    7    2    1    4    3
#   renderD  133  132  135  134  129  128  131  130

NODE_LIB=$(cd "${BASH_SOURCE[0]%/*}" && pwd)
export LAB=/run/lab

# need_cgroup v1|v2|hybrid: skips where the machine cannot present that version.
need_cgroup() {
  [ "$1" = v2 ] || grep -q :devices: /proc/self/cgroup || skip "this machine has no cgroup v1"
  [ "$1" = v1 ] || grep -q ^0:: /proc/self/cgroup || skip "this machine has no cgroup v2"
}

# start_node [OPTIONS OF gpufence-sim]
start_node() {
  need_root
  [[ ! " $* " =~ \ --cgroup\ (v[12]|hybrid)\  ]] || need_cgroup "${BASH_REMATCH[1]}"
  local state
  state=$(mktemp -d "${BATS_TEST_TMPDIR:-${BATS_FILE_TMPDIR:-${TMPDIR:-/tmp}}}/node.XXXXXX")
  (
    # bats waits for whoever holds its descriptors.
    for fd in /proc/"$BASHPID"/fd/*; do ((${fd##*/} < 3)) || eval "exec ${fd##*/}>&-"; done
    # The node ends with its stdin, so it cannot outlive a test run that is killed.
    exec < <(exec tail --pid "${BATS_ROOT_PID:-$$}" -f /dev/null)
    exec unshare --mount --net --uts --ipc --pid --fork --mount-proc --kill-child=TERM \
      setsid "$BUILD/bin/gpufence-sim" "$@" -- "$NODE_LIB/node-init" "$state"
  ) </dev/null >"$state/log" 2>&1 &
  export NODE_KEEPER=$! NODE_OWNER=${BATS_TEST_TMPDIR-}
  await node_settled "$state"
  [ -e "$state/ready" ] || fail "the simulated node did not start:" "$(<"$state/log")" || return
  NODE_SIM=$(pgrep --parent "$NODE_KEEPER" -x gpufence-sim)
  NODE_PID=$(pgrep --parent "$NODE_SIM" --oldest)
  export NODE_SIM NODE_PID NODE_ROOT=/proc/$NODE_PID/root
  # A v1 node has a v2 cgroup too, which only the machine's own mount leads to.
  NODE_V2=$(findmnt -fn -t cgroup2 -o TARGET)$(sed -n 's/^0:://p' "/proc/$NODE_PID/cgroup")
  export NODE_V2
}

node_settled() { [ -e "$1/ready" ] || has_ended "$NODE_KEEPER"; }
has_ended() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

# Ends everything on the node. In teardown it leaves alone a node that setup_file started.
stop_node() {
  [ -n "${NODE_SIM-}" ] && [ "$NODE_OWNER" = "${BATS_TEST_TMPDIR-}" ] || return 0
  kill "$NODE_SIM"
  await has_ended "$NODE_KEEPER"
  unset NODE_SIM NODE_PID NODE_ROOT
}

# on_node COMMAND...
on_node() (
  [ -n "${NODE_PID-}" ] || fail "on_node: no node is running; call start_node first" || exit
  if declare -F "$1" >/dev/null; then
    local script
    script=$(mktemp "$NODE_ROOT$LAB/functions/XXXXXX")
    # shellcheck disable=SC2046 # names of functions are single words
    declare -f $(compgen -A function | grep -Ev '^(bats_|test_|_|(run|skip|load)$)') >"$script"
    echo '"$@"' >>"$script"
    set -- bash -e "${script#"$NODE_ROOT"}" "$@"
  fi
  for procs in "$NODE_V2/cgroup.procs" "$NODE_ROOT"/sys/fs/cgroup/{.,devices,freezer,unified}/cgroup.procs; do
    [ ! -e "$procs" ] || echo 0 >"$procs"
  done
  exec nsenter --target "$NODE_PID" --mount --net --uts --ipc --pid --cgroup --wd \
    env BUILD="$LAB/build" SOURCE="$LAB/source" TMPDIR="$LAB/tmp" PWD="$LAB/tmp" \
    PATH="$LAB/bin:$LAB/build/bin:${PATH//"$BUILD/bin:"/}" "$@"
)

# with_node [OPTIONS OF gpufence-sim] -- COMMAND...; call need_root (and need_cgroup) first when under `run`.
with_node() (
  local options=() status=0
  while [ "$1" != -- ]; do options+=("$1") && shift; done
  start_node "${options[@]}" || exit
  on_node "${@:2}" || status=$?
  stop_node
  exit "$status"
)

# try COMMAND...: on the node, sets status and output (with stderr) for the assertions, as `run` does outside.
# shellcheck disable=SC2034
try() {
  status=0
  output=$("$@" 2>&1) || status=$?
}

# run_story FUNCTION [ARGUMENTS]: as on_node, and a failure names the command that failed.
run_story() { on_node tell_story "$@"; }
tell_story() {
  set -E -o pipefail
  trap '[ "$BASHPID" != $$ ] || echo "failed in ${FUNCNAME[0]}: $BASH_COMMAND" >&2' ERR
  "$@"
}

# gpu_uuid INDEX: on nvidia8.
gpu_uuid() { grep -o 'GPU-[0-9a-f-]*' "$SOURCE/sim/nodes/nvidia8.json" | sed -n "$(($1 + 1))p"; }

# gpu_nodes [INDEX...]: what gpufence-probe prints on nvidia8 when exactly those GPUs are open.
gpu_nodes() {
  local minors=(2 3 0 1 6 7 4 5) drm=(5 4 7 6 1 0 3 2) names=(dri/card0) i
  for i; do names+=("nvidia${minors[i]}" "dri/card$((drm[i] + 1))" "dri/renderD$((drm[i] + 128))"); done
  printf '%s\n' "${names[@]}" | LC_ALL=C sort | paste -sd ' '
}
