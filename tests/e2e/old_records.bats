#!/usr/bin/env bats
# An upgrade under running jobs. The files in release-0.1/ are as that release wrote them on the node nvidia8.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service
load lib/slurm
load lib/slurm-modules

setup() { need /usr/bin/python3 jq; }
teardown() { stop_node; }
story() { start_node --cgroup v2 && run_story "$1"; }

old() { compgen -G "$SOURCE/tests/e2e/release-0.1/$1"; }
restore_hold() { install -D -m 644 -t /run/gpufence/holds "$(old "$1")"; }
start_guard() { start_service && await test -e /run/gpufence/guard.json; }
# holders INDEX FIELD
holders() { { gpufence status --json || true; } | jq -r ".gpus[$1].holders[].$2"; }

# run_in CGROUP USER NAME: a process of an old job.
run_in() {
  mkdir "/sys/fs/cgroup$1"
  (echo 0 >"/sys/fs/cgroup$1/cgroup.procs" && exec as "$2" sleep 1000) &
  echo $! >"$3.pid"
  await grep -q . "/sys/fs/cgroup$1/cgroup.procs"
}

# restore_record USER NAME KIND: its process stands in for the old launch and its keeper. Only the pids change.
restore_record() {
  local file
  file=$(old "*.$3")
  as "$1" /usr/bin/python3 "$SOURCE/tests/e2e/lib/old_launch.py" "$file" &
  echo $! >"$2.pid"
  await test -s "/dev/shm/${file##*/}"
}

cooperative() {
  restore_record user1 a lease
  restore_record user2 b ticket
  assert_equal "$(holders 3 user) $(holders 3 fence)" "user1 namespace"
  submit user3 c -G 3
  await grep -q "at place 2" c.log
  finish b
  start_guard
  names_holder "3 (GPU-b75a4bf8): user1 for" -G 3
  await grep -qs . /run/gpufence/queue/ -r
  [ ! -e c.gpus ]
  finish a
  await has_started c
}
@test "an old lease and an old ticket are honoured, and the lease by a new service too" { story cooperative; }

services_fence() {
  local cgroup
  cgroup=$(jq -r .cgroup "$(old 'run-*')")
  run_in "$cgroup" user3 a
  restore_hold 'run-*'
  start_guard
  # Its user's word closes the GPU to nobody.
  assert_equal "$(as user1 gpufence-probe)" "$(gpu_nodes {0..7})"
  compgen -G "/run/gpufence/holds/run-*" >/dev/null
  finish a
  await no_records
  await test ! -e "/sys/fs/cgroup$cgroup"
}
@test "a new service removes an old fence once its processes have gone" { story services_fence; }

pbs_job() {
  mkdir -p "$LAB/pbs/mom_priv/jobs"
  touch "$LAB"/pbs/mom_priv/jobs/{1,2}.server.JB
  echo "PBS_HOME=$LAB/pbs" >/etc/pbs.conf
  printf '%s\n' '#!/bin/sh' 'case $2 in "import hook gpufence "*" -") cat >$LAB/hook.py ;; esac' |
    install /dev/stdin "$LAB/bin/qmgr"
  gpufence setup pbs | sh -e
  local mom=$SOURCE/tests/e2e/pbs/mom
  run_in /gpufence.pbs.1.server user1 a
  restore_hold 'pbs-*'
  assert_equal "$("$mom" execjob_launch 2.server user2 '(gpunode:ngpus=1)' gpufence-probe)" "$(gpu_nodes 2)"
  assert_equal "$(holders 1 user)" user1
  assert_equal "$("$mom" execjob_launch 1.server user1 '(gpunode:ngpus=2)' printenv GPUFENCE_GPUS)" "$(uuids_of 0 1)"
  start_guard
  assert_equal "$(as user3 gpufence-probe)" "$(gpu_nodes {3..7})"
  "$mom" execjob_end 1.server user1 '(gpunode)'
  await has_ended "$(pid_of a)"
  assert_equal "$(as user3 gpufence-probe)" "$(gpu_nodes 0 1 {3..7})"
}
@test "an old PBS job keeps its GPUs, is guarded, and is released" { story pbs_job; }

slurm_job() {
  assert_equal "$(hold_job user1 --gres=gpu:2)" 1
  restore_hold 'slurm-*'
  assert_equal "$(holders 3 user)" user1
  assert_equal "$(as user1 srun --jobid 1 --overlap sh -c "$REPORT")" "$(fenced_to 2 3)"
  start_guard
  assert_equal "$(as user3 gpufence-probe)" "$(gpu_nodes 0 1 {4..7})"
  scancel 1
  await no_records
}
@test "an old Slurm job gets its GPUs in a new step, is guarded, and is released" {
  start_fenced_slurm
  run_story slurm_job
}
