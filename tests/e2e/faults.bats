#!/usr/bin/env bats
# When the machine fails a launch, the command runs fully fenced or does not run.
# The sweeps take a sample of the system calls. With GPUFENCE_TEST_FAULTS=EIO, or any other error, they take every one.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load lib/common
load lib/node
load lib/fences
load lib/leases
load lib/service

setup() { need strace /usr/bin/python3; }
teardown() { stop_node; }

# sweep SCRIPT MODE SAMPLES
sweep() {
  local sample=("$3" EIO)
  [ -z "${GPUFENCE_TEST_FAULTS-}" ] || sample=(0 "$GPUFENCE_TEST_FAULTS")
  assert_equal "$(unfenced gpufence-probe)" "$(all_gpu_nodes)"
  /usr/bin/python3 -B "$SOURCE/tests/e2e/lib/$1_sweep.py" "$FENCE" "$2" "${sample[@]}"
}
in_a_job() { sweep fault job 25; }
with_a_lease() {
  as user2 gpufence run --fence env -G 0,1 sleep 10000 >/dev/null 2>&1 &
  await is_busy -G 0
  sweep fault "${1:-lease}" 15
}
in_the_queue() { start_service && with_a_lease queue; }
in_the_service() { start_service && sweep fault service 20; }
# With the right to trace, the service refuses a caller that strace already holds.
in_the_wrapper() { start_service setpriv --bounding-set -sys_ptrace && sweep adapter condor 40; }
in_the_pbs_helper() { sweep adapter pbs 40; }

@test "cgroup2: each system call of a launch in a job fails in turn" { under cgroup2 in_a_job; }
@test "cgroup1: each system call of a launch in a job fails in turn" { under cgroup1 in_a_job; }
@test "namespace: each system call of a launch in a job fails in turn" { under namespace in_a_job; }
@test "landlock: each system call of a launch in a job fails in turn" { under landlock in_a_job; }
@test "cgroup2: each system call of a launch with a lease fails in turn" { under cgroup2 with_a_lease; }
@test "cgroup1: each system call of a launch with a lease fails in turn" { under cgroup1 with_a_lease; }
@test "namespace: each system call of a launch with a lease fails in turn" { under namespace with_a_lease; }
@test "landlock: each system call of a launch with a lease fails in turn" { under landlock with_a_lease; }
@test "cgroup2: each system call of the service fails in turn" { under cgroup2 in_the_service; }
@test "cgroup1: each system call of the service fails in turn" { under cgroup1 in_the_service; }
@test "each system call of the service fails in turn while it grants a lease" { under cgroup2 in_the_queue; }
@test "each system call of HTCondor's wrapper fails in turn" { under cgroup2 in_the_wrapper; }
@test "each system call of the PBS helper fails in turn" { under cgroup2 in_the_pbs_helper; }

# gets FENCE USER INDEX [OPTIONS OF run...]
gets() {
  assert_equal "$(as "$2" gpufence run -G "$3" "${@:4}" sh -c 'echo $GPUFENCE_FENCE $(gpufence-probe)')" \
    "$1 $(gpu_nodes "$3")"
}

on_4_18() {
  try /usr/bin/python3 -c 'import os; os.pidfd_open(1)'
  assert_has "not implemented"
  gets "$FENCE" root 3
  gets namespace user1 3
  start_service
  gets "$FENCE" user1 3
  hold user1 a -G 0
  enqueue user2 b -G 0
  finish a
  await has_started b
  finish b
  await no_record_is_left
}
old_kernel() { "$SOURCE/tests/e2e/lib/old-kernel" bash -e "$0" tell_story on_4_18; }
@test "cgroup2: the fences, the service and the queue need no system call after Linux 4.18" { under cgroup2 old_kernel; }
@test "cgroup1: the fences, the service and the queue need no system call after Linux 4.18" { under cgroup1 old_kernel; }

read_only_cgroups() {
  start_service
  gets "$FENCE" user1 2
  findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET | grep ^/sys/fs/cgroup | sort -u |
    while read -r mount; do [ ! -e "$mount/cgroup.procs" ] || mount -o remount,bind,ro "$mount"; done
  for WHO in root user1; do
    refused "Read-only file system" --fence cgroup -G 3
    gets namespace "$WHO" 3
  done
}
@test "cgroup2: with read-only cgroups the namespace fence takes over" { under cgroup2 read_only_cgroups; }
@test "cgroup1: with read-only cgroups the namespace fence takes over" { under cgroup1 read_only_cgroups; }

# The limit is the whole machine's, so the kernel's answer and the setting are staged.
no_user_namespaces() {
  mount -t tmpfs tmpfs /proc/sys/user
  echo 0 >/proc/sys/user/max_user_namespaces
  try "$SOURCE/tests/e2e/lib/old-kernel" as user1 strace -o /dev/null -e inject=unshare:error=ENOSPC gpufence run -G 3 echo COMMAND RAN
  assert_status 125
  assert_has "user namespaces are turned off"
  assert_lacks "COMMAND RAN"
  await is_free -G 3
  start_service
  gets cgroup2 user1 3
}
@test "without user namespaces or Landlock a user's launch is refused until the service runs" { under cgroup2 no_user_namespaces; }

# Before Linux 5.11 the load fails with EPERM when the program does not fit under the limit.
little_locked_memory() {
  local load show=(sh -c 'echo $GPUFENCE_FENCE $(ulimit -l) $(gpufence-probe)')
  ulimit -S -l 0
  enter_job 3 4 5
  strace -o trace -e trace=bpf -e signal=none gpufence run -G 4 true
  load=$(grep -n -m 1 BPF_PROG_LOAD trace | cut -d : -f 1)
  try strace -o trace -e "inject=bpf:error=EPERM:when=$load" gpufence run -G 3 "${show[@]}"
  assert_output "cgroup2 0 $(gpu_nodes 3)"
  grep -A 4 'BPF_PROG_LOAD.*INJECTED' trace | grep -q 'RLIMIT_MEMLOCK, {rlim_cur=[^0].* = 0'

  try strace -o trace -e "inject=bpf:error=EPERM:when=$load+" gpufence run --fence cgroup -G 5 "${show[@]}"
  assert_status 125
  assert_has "cannot load the device program"
}
@test "a low locked-memory limit is raised for the device program, and the command gets it back" {
  under cgroup2 little_locked_memory
}

hidden_processes() {
  mount -o remount,hidepid=2 /proc
  as user1 test ! -e /proc/1
  gets namespace user1 3
  start_service
  gets cgroup2 user1 3
  hold user1 a -G 3
  is_busy -G 3
  finish a
  await is_free -G 3
}
@test "under hidepid the fences, the service and leases work" { under cgroup2 hidden_processes; }

# unplug PCI-ADDRESS: as when a GPU falls off the bus. Its /dev/nvidiaN stays, as under the real driver.
unplug() {
  local link
  rm -r "/proc/driver/nvidia/gpus/$1"
  for link in /sys/class/drm/*; do
    [[ $(readlink "$link") != */$1/* ]] || rm -f "$link" "/dev/dri/${link##*/}"
  done
}

# with_later_probe ARGUMENTS OF run...: starts a job, which opens what it can when probe_now is called.
with_later_probe() {
  mkfifo -m 666 "$TMPDIR/go"
  fenced "$@" sh -c 'touch "$TMPDIR/fenced"; cat "$TMPDIR/go"; gpufence-probe' >result &
  await test -e fenced
}
probe_now() { timeout 60 sh -c ': >go' && await test -s result; }

vanished_gpu() {
  with_later_probe -G 3
  unplug 0000:07:00.0
  probe_now
  assert_equal "$(<result)" "$(gpu_nodes 3)"
  # The indices have moved up by one, and a job goes by UUID.
  enter_job 4
  assert_equal "$(fenced gpufence-probe)" "$(gpu_nodes 4)"
  enter_job 0 4
  refused "no GPU here matches '$(gpu_uuid 0)'"
}
@test "cgroup2: a GPU that vanishes stays closed to others, and its own job is refused" { under cgroup2 vanished_gpu; }
@test "cgroup1: a GPU that vanishes stays closed to others, and its own job is refused" { under cgroup1 vanished_gpu; }
@test "namespace: a GPU that vanishes stays closed to others, and its own job is refused" { under namespace vanished_gpu; }
@test "landlock: a GPU that vanishes stays closed to others, and its own job is refused" { under landlock vanished_gpu; }

vanished_under_waiters() {
  hold user1 a -G 0
  hold user1 rest -G 1-7
  enqueue user2 named -G 0
  enqueue user3 any -g 1
  await grep -q waiting any.log
  unplug 0000:07:00.0
  finish a
  await has_ended "$(pid_of named)"
  grep -q "0000:07:00.0 no longer exists" named.log
  [ ! -e named.gpus ]
  finish rest
  await has_started any
  assert_equal "$(gpus_of any)" 1
  finish any
  await no_record_is_left
}
@test "a waiter for a GPU that vanishes is told so, and a waiter for any GPU gets another" {
  under namespace vanished_under_waiters
}

# The job has instance 7 of the node "mig". Instances 7 and 8 are destroyed, and 2 is made in their place.
mig_reconfigured() {
  local instances=/proc/driver/nvidia/capabilities/gpu0/mig major old
  major=$(awk '$2 == "nvidia-caps" { print $1 }' /proc/devices)
  old=$(awk '$1 == "mig" && $4 == 7 { print $2 }' /run/gpufence-sim/nvml)
  with_later_probe -G "$old"
  rm -r $instances/gi8 && mv $instances/gi7 $instances/gi2
  sed -i -e '/^mig [^ ]* [^ ]* 8 /d' -e "s/^mig $old \([^ ]*\) 7 /mig MIG-0badc0de \1 2 /" /run/gpufence-sim/nvml
  mknod -m 666 /dev/nvidia-caps/nvidia-cap21 c "$major" 21
  mknod -m 666 /dev/nvidia-caps/nvidia-cap22 c "$major" 22
  probe_now
  assert_equal "$(<result)" "dri/card0 nvidia-caps/nvidia-cap66 nvidia-caps/nvidia-cap67 nvidia0"
  assert_equal "$(fenced -G MIG-0badc0de gpufence-probe)" "dri/card0 nvidia-caps/nvidia-cap21 nvidia-caps/nvidia-cap22 nvidia0"
  _CONDOR_AssignedGPUs=$old refused "no GPU here matches '$old'"
}
@test "cgroup2: a MIG instance that is made under a running job is closed to it" { under cgroup2 mig_reconfigured --node mig; }
@test "cgroup1: a MIG instance that is made under a running job is closed to it" { under cgroup1 mig_reconfigured --node mig; }
@test "namespace: a MIG instance that is made under a running job is closed to it" { under namespace mig_reconfigured --node mig; }
@test "landlock: a MIG instance that is made under a running job is closed to it" { under landlock mig_reconfigured --node mig; }
