# shellcheck shell=bash
# Telling one story under each fence. Load after lib/node, and call stop_node in teardown.

# under cgroup2|cgroup1|namespace|landlock FUNCTION [OPTIONS OF gpufence-sim]
# Starts a node on which that fence is the strongest that $WHO can have, and runs FUNCTION there.
under() {
  export FENCE=$1 WHO=root
  case $FENCE in
    cgroup2) start_node --cgroup v2 "${@:3}" ;;
    cgroup1) start_node --cgroup v1 "${@:3}" ;;
    namespace) WHO=user1 && start_node "${@:3}" ;;
    landlock) need_landlock && WHO=user1 && start_node "${@:3}" && on_node invite_landlock ;;
  esac
  run_story "$2"
}

need_landlock() {
  /usr/bin/python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL(None).syscall(444, None, 0, 1) < 2)' ||
    skip "this kernel has no Landlock"
}

# With a project's group, and no container runtime at hand, user1 and user2 get the landlock fence by default.
invite_landlock() {
  local apptainer
  echo 'lab:x:62000:user1,user2' >>/etc/group
  apptainer=$(command -v apptainer) || return 0
  mount -t tmpfs tmpfs "${apptainer%/*}"
}

# unfenced COMMAND..., fenced ARGUMENTS OF run...
unfenced() { as "$WHO" "$@"; }
fenced() { as "$WHO" gpufence run "$@"; }

all_gpu_nodes() { gpu_nodes 0 1 2 3 4 5 6 7; }

# enter_job INDEX...: from here on this shell is in a job that has those GPUs of nvidia8, and takes no leases.
enter_job() {
  _CONDOR_AssignedGPUs=$(for index; do gpu_uuid "$index"; done | paste -sd ,)
  export _CONDOR_AssignedGPUs
}

# refused TEXT ARGUMENTS OF run...: gpufence exits 125 with one message that holds TEXT, and starts no command.
# shellcheck disable=SC2154 # `try` sets output
refused() {
  try fenced "${@:2}" -- echo COMMAND RAN
  assert_status 125
  assert_has "$1"
  assert_lacks "COMMAND RAN"
  assert_equal "$(grep -c '^[^ ]' <<<"$output")" 1 || fail "$output"
}
