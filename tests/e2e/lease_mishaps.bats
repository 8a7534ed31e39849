#!/usr/bin/env bats
# What a machine does to a lease in daily use, with the service and without it.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service
load lib/doctor

teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }
served() { start_node "${@:2}" && on_node start_service && run_story "$1"; }

# pam_limits overwrites the mark.
with_su() {
  echo 'user1 - locks 1024' >>/etc/security/limits.conf
  gpufence run -G 0 su user1 -c 'sleep 1000 >/dev/null 2>&1 & echo $! >$TMPDIR/a.pid
    env -i "$BUILD/bin/gpufence" run --wait 0 /usr/bin/printenv GPUFENCE_GPUS >$TMPDIR/a.gpus'
  grep -q 'file locks  *1024' "/proc/$(pid_of a)/limits"
  assert_equal "$(gpus_of a)" 0
  is_busy -G 0
  finish a
  is_free -G 0
}
@test "a process that su leaves behind keeps the lease" { need su && story with_su; }
@test "service: a process that su leaves behind keeps the lease" { need su && served with_su; }

remove_ipc() {
  hold user1 a -G 0
  enqueue user1 b -G 0
  find /dev/shm -user user1 -delete
  await names_holder "user1 for" -G 0
  await is_queued b
  no_keeper_is_left || kill_keepers
  is_busy -G 0
  finish a
  await has_started b
}
@test "a lease and a place outlast logind's RemoveIPC" { story remove_ipc; }
@test "service: a lease and a place outlast logind's RemoveIPC" { served remove_ipc; }

all_stopped() {
  hold user1 a -G 0
  # shellcheck disable=SC2046 # process ids, in the node's own PID namespace
  kill -STOP $(pgrep -u user1)
  is_busy -G 0
  finish a
  await is_free -G 0
}
@test "a job that is killed while all of its user's processes are stopped frees its GPU" { story all_stopped; }
@test "service: a job that is killed while stopped frees its GPU" { served all_stopped; }

# As under `docker run --ipc=host`.
from_a_container() {
  hold user1 a -G 0
  enqueue user2 b -G 0
  local files=(/dev/shm/gpufence-*) before
  before=$(ls -i "${files[@]}")
  mknod -m 666 /dev/other-full c 1 7
  unshare -mpf sh -ec 'mkdir driver; mount --rbind /proc/driver driver; mount -t proc proc /proc
    mount --rbind driver /proc/driver; mount --bind /dev/other-full /dev/full; gpufence status >/dev/null; gpufence run -G 1 true'
  assert_equal "$(ls -i "${files[@]}")" "$before"
}
@test "gpufence in a container that shares /dev/shm leaves the machine's records alone" { story from_a_container; }

leftover_daemon() {
  as user1 gpufence run -G 0 sh -c 'sleep 1000 >/dev/null 2>&1 & echo $! >$TMPDIR/daemon.pid'
  computes_on 0 "$(pid_of daemon)"
  enqueue user2 large -g 8
  is_busy -g 1
  sed -i '/^compute /d' /run/gpufence-sim/nvml
  is_free -g 1
  names_holder ", sleep 1000" -G 0
  finish daemon
  await has_started large
}
@test "no GPU is set aside for a request that waits for an idle daemon" { story leftover_daemon; }

# later COMMAND...: with the variables that `at` would have saved inside a run.
later() { as user1 sh -c '. "$TMPDIR/saved"; exec "$@"' sh "$@"; }
under_at() {
  as user1 gpufence run -G 3 sh -c 'export -p' >saved
  hold user2 a -G 0,3
  assert_equal "$(later gpufence run --wait 0 printenv GPUFENCE_GPUS)" "$(gpu_uuid 1)"
  assert_equal "$(later gpufence run --wait 0 -G 5,6 gpufence-probe)" "$(gpu_nodes 5 6)"
  assert_equal "$(later env CUDA_VISIBLE_DEVICES="$(gpu_uuid 7)" gpufence run printenv GPUFENCE_GPUS)" "$(gpu_uuid 7)"
  try later gpufence doctor
  assert_has "variables-left-over"
  assert_lacks "not-enforced"
  as user1 gpufence run -G none sh -c 'export -p' >saved
  later gpufence run --wait 0 -G 1 true
  try as user1 gpufence run -G none gpufence run -G 1 true
  assert_status 125
}
@test "the variables of a run that a process is not part of are ignored" { story under_at; }
@test "service: the variables of a run that a process is not part of are ignored" { served under_at; }
