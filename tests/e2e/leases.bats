#!/usr/bin/env bats
# Several users share a machine that has no scheduler.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service
load lib/doctor

teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }
served() { start_node "${@:2}" && on_node start_service && run_story "$1"; }

side_by_side() {
  assert_equal "$(as user1 env CUDA_VISIBLE_DEVICES=0 gpufence-probe)" "$(gpu_nodes {0..7})"
  hold user1 a
  hold user2 b -g 4
  hold user3 c --gpus 2
  # b takes the NUMA node that is whole, and c fits beside a.
  assert_equal "$(gpus_of a) / $(gpus_of b) / $(gpus_of c)" "0 / 4 5 6 7 / 1 2"
  assert_equal "$(cat a.log b.log c.log)" ""
  assert_equal "$(as user4 gpufence run sh -c 'gpufence-probe; echo $CUDA_VISIBLE_DEVICES')" "$(gpu_nodes 3)"$'\n0'
  assert_healthy as user4 gpufence run gpufence doctor
  is_busy -g 2
  is_busy -G 0
  finish a && finish b && finish c
  assert_equal "$(as user4 gpufence run --wait 0 -g all gpufence-probe)" "$(gpu_nodes {0..7})"
  await no_record_is_left
  await no_keeper_is_left
}
@test "each user gets GPUs of their own, on one NUMA node where they fit" { story side_by_side; }
@test "service: each user gets GPUs of their own" { served side_by_side; }

waiting() {
  hold user1 a -G 0-6
  enqueue user2 b -g 2
  await grep -q waiting b.log
  assert_equal "$(<b.log)" "gpufence: waiting for 2 GPUs, at place 1 in the queue"
  try as user3 gpufence run --wait 0.7 -G 3 echo COMMAND RAN
  assert_status 75
  assert_has "at place 2 in the queue"
  assert_has "user1 for"
  assert_has "gave up waiting for GPU 3 (GPU-b75a4bf8)"
  assert_lacks "COMMAND RAN"
  try as user3 gpufence run --dry-run -g 8 true
  assert_status 0
  assert_has "after waiting in the queue"
  finish a
  await has_started b
  hold user4 c -g 5
  try as user3 gpufence run --dry-run true
  assert_lacks "after waiting"
  assert_has "$(as user3 gpufence run printenv GPUFENCE_GPUS)"
}
@test "a waiter sees its place and the holders, and --wait ends it with 75" { story waiting; }
@test "service: a waiter sees its place and the holders" { served waiting; }

impossible() {
  refuses() {
    try as user1 gpufence run "${@:2}" echo COMMAND RAN
    assert_status 125
    assert_has "$1"
    assert_lacks "COMMAND RAN"
  }
  hold user2 a -g all
  refuses "9 GPUs can never be had: this machine has 8" -g 9
  refuses "--gpu-ids 0" -g 0
  refuses "--gpu-ids 0,1" --gpus 0,1
  refuses "cannot be used together" -g 1 -G 1
  refuses "'soon' is not a duration" --wait soon
  refuses "there is no GPU 8" -G 8
  finish a
  try as user1 gpufence run -g 2 gpufence run -g 3 true
  assert_status 125
  assert_has "the enclosing gpufence run has 2"
}
@test "a request that can never be met fails at once" { story impossible; }

no_gpu() {
  try as user1 gpufence run true
  assert_status 125
  assert_has "this machine has no GPU"
  as user1 gpufence run -G none true
}
@test "on a machine with no GPU, run says so" { story no_gpu --node none; }

in_turn() {
  hold user4 rest -G 1-7
  hold user1 s0
  local name
  for name in s1 s2 s3; do enqueue user1 $name; done
  for name in t1 t2; do enqueue user2 $name; done
  enqueue user3 u1
  for name in s0 t1 u1 s1 t2 s2 s3; do
    await has_started $name || fail "$(<order)"
    finish $name
  done
  assert_equal "$(paste -sd ' ' order)" "rest s0 t1 u1 s1 t2 s2 s3"
}
@test "the queue takes users in turn, so a sweep does not block the rest" { story in_turn; }
@test "service: the queue takes users in turn" { served in_turn; }

large_request() {
  hold user1 a -g 4
  hold user1 b -g 3
  enqueue user2 large -g 8
  enqueue user3 small
  finish a
  is_busy -g 1
  finish b
  await has_started large
  is_queued small
  finish large
  await has_started small
}
@test "a large request is not starved by small ones" { story large_request; }
@test "service: a large request is not starved" { served large_request; }

suspended() {
  hold user1 a -g all
  enqueue user2 stopped -g all
  enqueue user3 next
  kill -STOP "$(pid_of stopped)"
  finish a
  await has_started next
  is_free -g 7
  kill -CONT "$(pid_of stopped)"
  await is_busy -g 1
  finish next
  await has_started stopped
}
@test "a suspended waiter blocks nobody, and has its place back when it goes on" { story suspended; }
@test "service: a suspended waiter blocks nobody" { served suspended; }

frozen() {
  hold user1 a -g all
  enqueue user2 frozen -g all
  enqueue user3 next
  mkdir /sys/fs/cgroup/ice
  pid_of frozen >/sys/fs/cgroup/ice/cgroup.procs
  echo 1 >/sys/fs/cgroup/ice/cgroup.freeze
  finish a
  await has_started next
  finish frozen
}
@test "a waiter that does not take its turn is passed over" { story frozen --cgroup v2; }
@test "service: a frozen waiter is passed over" { served frozen --cgroup v2; }

lifetime() {
  hold user1 a -G 0
  kill_keepers
  is_busy -G 0
  enqueue user2 b -G 0
  finish a
  await has_started b
  finish b
  is_free -G 0

  # It leaves its session, environment and descriptors, and hands over from child to child.
  as user1 gpufence run -G 0 setsid --fork env -i bash -c 'exec <&- >&- 2>&-
    hop() { if (($1)); then hop $(($1 - 1)) & else echo $BASHPID >/run/lab/tmp/daemon.pid; exec sleep 1000; fi; }
    hop 200'
  await test -s daemon.pid
  is_busy -G 0
  assert_equal "$(keepers | wc -l)" 1
  kill_keepers
  is_busy -G 0
  finish daemon
  is_free -G 0
}
@test "a lease outlasts kill -9 of gpufence and a daemonising job, and ends with the last process" { story lifetime; }

hidden_processes() {
  mount -t proc -o hidepid=2 proc "$(mktemp -d)"
  mount -o remount,hidepid=2 /proc
  hold user1 a -G 0
  as user4 test ! -e "/proc/$(pid_of a)"
  is_busy -G 0
  kill_keepers
  is_busy -G 0
  enqueue user2 b -G 0
  finish a
  await has_started b
}
@test "leases hold where /proc hides other users' processes" { story hidden_processes; }

old_kernel() {
  local old=(strace -f -o /dev/null -e trace=pidfd_open -e inject=pidfd_open:error=ENOSYS)
  export ASAN_OPTIONS=detect_leaks=0
  as user1 "${old[@]}" gpufence run -G 0 sh -c 'sleep 1000 & echo $! >$TMPDIR/a.pid' &
  await test -s a.pid
  as user2 "${old[@]}" gpufence run -G 0 touch "$TMPDIR/served" 2>b.log &
  await grep -q waiting b.log
  [ ! -e served ]
  finish a
  wait
  [ -e served ]
}
@test "leases work on a kernel without pidfd" { need strace && story old_kernel; }

in_use() {
  as user2 sleep 1000 &
  local intruder=$!
  cp /bin/sleep Xorg
  ./Xorg 1000 &
  await grep -q Xorg /proc/$!/comm
  computes_on 0 $intruder
  computes_on 1 $!
  echo "graphics $(gpu_uuid 2) $intruder 5" >>/run/gpufence-sim/nvml
  hold user1 a -g 7
  assert_equal "$(gpus_of a)" "1 2 3 4 5 6 7"
  is_free -G 0
  enqueue user3 b
  try as user4 gpufence run --wait 0 true
  assert_has "0 (GPU-24a2cfec): in use without a lease, by process $intruder"
  sed -i "/^compute .* $intruder /d" /run/gpufence-sim/nvml
  kill $intruder
  await has_started b
  assert_equal "$(gpus_of b)" 0
}
@test "a GPU that is in use without a lease is passed over, and one that Xorg holds is not" { story in_use; }
@test "service: a GPU that is in use without a lease is passed over" { served in_use; }

loads_nvml() { strace -f -e trace=openat gpufence run "$@" true 2>&1 | grep -c libnvidia-ml; }
asleep() {
  export ASAN_OPTIONS=detect_leaks=0
  install -D /dev/stdin /sys/module/nvidia_uvm/refcnt <<<1
  (($(loads_nvml -g 1) > 0))
  assert_equal "$(loads_nvml -G 1)" 0 # that answer had every GPU's MIG mode too
  echo 0 >/sys/module/nvidia_uvm/refcnt
  assert_equal "$(loads_nvml -g 1)" 0
}
@test "once MIG modes are known, NVML is left alone where GPUs are named, or no CUDA process exists" { need strace && story asleep; }

in_use_on_amd() {
  local kfd=/sys/class/kfd/kfd
  is_free -g 8
  mkdir -p $kfd/proc/$$/queues/0
  # KFD found the card at 85:00 first.
  grep -hvx 0 $kfd/topology/nodes/*/gpu_id | sed -n 1p >$kfd/proc/$$/queues/0/gpuid
  is_busy -g 8
  try gpufence run -g 7 printenv GPUFENCE_GPUS
  assert_status 0
  assert_lacks 0000:85:00.0
}
@test "an AMD partition with a compute queue on it is passed over" { story in_use_on_amd --node amd; }

instances() {
  hold user1 a -g 6
  hold user2 b
  assert_equal "$(cat a.gpus b.gpus | tr , '\n' | sort -u | grep -c '^MIG-')" 7
  is_busy -g 1
  finish b
  is_busy -G 0
  assert_equal "$(as user3 gpufence run printenv GPUFENCE_GPUS)" "$(<b.gpus)"
}
@test "MIG instances are leased one by one" { story instances --node mig; }
@test "service: MIG instances are leased one by one" { served instances --node mig; }

# Each of 12 tasks notes a clash if another has its GPU. The first four wait for each other.
spread() { echo 'seq 12 | xargs -P 8 -I {} gpufence run -g 1 sh -c "mkdir busy-\$GPUFENCE_GPUS || touch clash
  touch seen-\$GPUFENCE_GPUS; until [ \$(ls -d seen-* | wc -l) = 4 ]; do sleep 0.02; done; rmdir busy-\$GPUFENCE_GPUS"'; }

divided() {
  seen() { cat <(find "$LAB/home/$1" -name 'seen-*' -o -name clash) >"$1.gpus" && ! grep clash "$1.gpus" && gpus_of "$1"; }
  hold user4 other -G 0,1
  as user1 gpufence run -g 4 sh -c "$(spread)"
  assert_equal "$(seen user1)" "4 5 6 7"
  as user2 env _CONDOR_AssignedGPUs="$(for i in 2 3 5 7; do gpu_uuid $i; done | paste -sd ,)" sh -c "$(spread)"
  assert_equal "$(seen user2)" "2 3 5 7"
  # With its variables gone, and no fence, a process still keeps within its lease.
  assert_equal "$(as user3 gpufence run --fence env -G 6 env -i "$(command -v gpufence)" run /usr/bin/printenv GPUFENCE_GPUS)" "$(gpu_uuid 6)"
}
@test "inside another run or a job, --gpus divides its GPUs" { story divided; }
@test "service: --gpus divides the GPUs of a run or a job" { served divided; }

beside_scheduler() {
  is_free
  mkdir -p /etc/slurm && echo "ClusterName=lab" >/etc/slurm/slurm.conf
  printf '#!/bin/sh\n' | install /dev/stdin "$LAB/bin/squeue"
  cp /bin/sleep slurmd
  ./slurmd 1000 &
  await grep -q slurmd /proc/$!/comm
  local choice
  for choice in -g1 -G0; do
    try as user1 gpufence run $choice true
    assert_status 125
    assert_has "Slurm hands out this node's GPUs"
  done
  as user1 gpufence run -G none true
  assert_equal "$(gpufence run -G 0 gpufence-probe)" "$(gpu_nodes 0)"
  start_service
  try as user1 /usr/bin/python3 "$SOURCE/tests/e2e/lib/service_client.py" ask_for_lease
  assert_has "Slurm hands out this node's GPUs"
}
@test "where a scheduler's daemon runs, only root takes GPUs outside a job" { story beside_scheduler; }

with_tmux() {
  # Inside: the lease ends with the command, and the server lives on.
  as user1 tmux new-session -d 'gpufence run -G 0 sh -c "echo \$\$ >$TMPDIR/inside.pid; exec sleep 1000"; sleep 1000' >/dev/null
  await test -s inside.pid
  is_busy -G 0
  finish inside
  is_free -G 0
  as user1 tmux has-session
  # Around: the client returns at once, and the lease stays with the server.
  as user2 gpufence run -G 1 tmux -L own new-session -d 'gpufence-probe >opened; sleep 1000' >/dev/null
  await test -s "$LAB/home/user2/opened"
  assert_equal "$(<"$LAB/home/user2/opened")" "$(gpu_nodes 1)"
  is_busy -G 1
  as user2 tmux -L own kill-server
  await is_free -G 1
}
@test "run works inside and around tmux" { need tmux && story with_tmux; }
@test "run works inside and around tmux, with the service" { need tmux && served with_tmux; }

bad_records() {
  record_of() { grep -l "\"pid\":$(pid_of "$1")," /dev/shm/gpufence-*; }
  local name
  for name in corrupt truncated deleted sound; do hold user1 $name; done
  head -c 300 /dev/urandom | as user1 tee "$(record_of corrupt)" >/dev/null
  as user1 truncate -s 20 "$(record_of truncated)"
  rm "$(record_of deleted)"
  echo precious >victim
  as user2 sh -c 'cd /dev/shm; cp "$0" gpufence-2000000000000001.lease; mkfifo gpufence-2000000000000002.lease
    ln -s $TMPDIR/victim gpufence-2000000000000003.lease; ln -s $TMPDIR/victim gpufence-0000000000000004.ticket
    mkdir gpufence-0000000000000005.ticket; head -c 1000000 /dev/zero >gpufence-2000000000000006.lease
    echo "{\"schema\":1,\"gpus\":[\"0000:87:00.0\"],\"pid\":1}" >gpufence-2000000000000007.lease' "$(record_of sound)"
  hold user3 rest -g 4
  assert_equal "$(gpus_of rest)" "4 5 6 7"
  try gpufence run --wait 0 true
  assert_status 75
  assert_has "record is missing or damaged"
  assert_equal "$(<victim)" precious

  enqueue user2 waiter
  rm "$(record_of waiter)"
  await is_queued waiter
  finish deleted
  await has_started waiter
  assert_equal "$(gpus_of waiter)" 2
}
@test "a corrupt, truncated, deleted or foreign record costs no other lease and redirects no write" { story bad_records; }

full_disk() {
  mount -t tmpfs -o size=64k,mode=1777 tmpfs /dev/shm
  hold user1 a -G 0
  cat /dev/zero >/dev/shm/filler 2>/dev/null || true
  hold user2 b -G 1
  is_busy -G 1
  submit user3 c -G 0
  await grep -q waiting c.log
  finish a
  await has_started c
  rm /dev/shm/filler
  await names_holder user2 -G 1
  await names_holder user3 -G 0
}
@test "a full /dev/shm fails no launch and no waiter, and the records follow once there is room" { story full_disk; }
@test "service: a full /dev/shm fails nothing" { served full_disk; }

stress() { /usr/bin/python3 "$SOURCE/tests/e2e/lib/lease_stress.py" "$@"; }
stress_with_service() { stress --service; }
@test "200 requests under random kill -9: no GPU is held twice or stays held, and everyone is served" {
  need /usr/bin/python3 && story stress
}
@test "the same with the service, which is killed too" { need /usr/bin/python3 && story stress_with_service; }
