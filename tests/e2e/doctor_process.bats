#!/usr/bin/env bats
# doctor looking at other processes, into containers, and at things that are stuck.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/nvidia
load lib/fences
load lib/images
load lib/doctor

teardown() { stop_node; }

seen_from_outside() {
  enter_job 2 3
  idle fenced env CUDA_VISIBLE_DEVICES=2,3
  local broken=$PID
  idle fenced
  unset _CONDOR_AssignedGPUs
  assert_quiet gpufence doctor --pid "$PID"
  assert_has "can open 2 of 8 GPUs"
  assert_finds mask-out-of-range gpufence doctor --pid "$broken"
  assert_equal "$(printed_fix mask-out-of-range)" "export CUDA_VISIBLE_DEVICES=0,1"
  assert_equal "$(gpufence-probe)" "$(all_gpu_nodes)"
  [ "$FENCE" != namespace ] || assert_quiet as user1 gpufence doctor --pid "$PID"
}
@test "--pid gives the verdicts of the process's own fence: cgroup v2" { under cgroup2 seen_from_outside; }
@test "--pid gives the verdicts of the process's own fence: cgroup v1" { under cgroup1 seen_from_outside; }
@test "--pid gives the verdicts of the process's own fence: namespace" { under namespace seen_from_outside; }

seen_by_its_owner() {
  enter_job 2
  idle gpufence run as user1
  assert_healthy as user1 gpufence doctor --pid "$PID"
  assert_has "; not checked: which GPUs it can open: it is in another cgroup"
  try as user2 gpufence doctor --pid "$PID"
  assert_status 2
  assert_has "only root, or"
  for pid in 4194303 0 -1 12x ''; do
    try gpufence doctor --pid "$pid"
    assert_status 2
  done
}
@test "a user is told what cannot be seen of another cgroup, and nothing of another user" {
  start_node && run_story seen_by_its_owner
}

roots_caution() {
  local home=$LAB/home/user1
  echo "NodeName=root-only-secret" >/etc/secret.conf
  chmod 600 /etc/secret.conf
  as user1 sh -c 'mkdir bin lib && mkfifo lib/libcuda.so.1 && ln -s /dev/nvidia0 lib/libnvidia-ml.so.1
    printf "#!/bin/sh\ntouch /tmp/ran\n" >bin/scontrol && chmod +x bin/scontrol'
  idle as user1 env PATH="$home/bin:$PATH" LD_LIBRARY_PATH="$home/lib" SLURM_CONF=/etc/secret.conf \
    SLURM_JOB_ID=7 SLURMD_NODENAME=gpunode SLURM_JOB_GPUS=1 CUDA_VISIBLE_DEVICES=$'\e[2J'
  assert_finds "libcuda-empty mask-malformed" strace -f -qq -y -e trace=open,openat,execve -o trace gpufence doctor --pid "$PID"
  assert_has "/etc/secret.conf: Permission denied"
  assert_lacks $'\e'
  assert_equal "$(grep -E '/dev/(nvidia|dri)|libcuda' trace | grep -v 'O_PATH\|gpufence-sim')" ""
  idle unshare --mount env SLURM_CONF=/etc/secret.conf SLURM_JOB_ID=7 SLURMD_NODENAME=gpunode SLURM_JOB_GPUS=1
  assert_healthy gpufence doctor --pid "$PID"
  assert_has "/etc/secret.conf: Permission denied"
  # Without that variable it has to ask the scheduler.
  idle as user1 env PATH="$home/bin:$PATH" SLURM_JOB_ID=7
  try strace -f -qq -e trace=execve -o trace gpufence doctor --pid "$PID"
  grep -q scontrol trace
  assert_equal "$(grep -c "$home" trace)" 0
  [ ! -e /tmp/ran ]
}
@test "root reads with the owner's rights, and runs none of the owner's programs" {
  need strace
  start_node && run_story roots_caution
}

driver_and_worker() {
  idle as user1 env NCCL_P2P_DISABLE=1
  local worker=$PID
  idle as user1 apptainer exec "$IMAGES/sandbox"
  assert_finds libcuda-empty as user1 gpufence doctor --pid "$PID" --against "$worker"
  assert_has $'  NCCL_P2P_DISABLE\n    < unset\n    > 1'
  assert_has $'libcuda.so.1 (not a library)\n    > /run/gpufence-sim/lib/libcuda.so.1 '"($(nvidia_release))"
  assert_lacks "  user"
  assert_healthy as user1 gpufence doctor --pid "$worker" --against "$worker"
  assert_has "differ in nothing"
}
@test "--against shows what sets a broken container apart from a working process" {
  start_node && start_apptainer && run_story driver_and_worker
}

containers() {
  local in_image=(as user1 apptainer --silent exec)
  try "${in_image[@]}" "$IMAGES/sandbox" cuda-probe
  assert_has "file too short"
  assert_finds libcuda-empty "${in_image[@]}" "$IMAGES/sandbox" "$BUILD/bin/gpufence" doctor
  assert_finds libcuda-missing "${in_image[@]}" "$IMAGES/plain.sif" "$BUILD/bin/gpufence" doctor
  eval "$(printed_fix libcuda-missing)"
  assert_quiet "${in_image[@]}" "$IMAGES/plain.sif" "$BUILD/bin/gpufence" doctor
  assert_equal "$("${in_image[@]}" "$IMAGES/sandbox" cuda-probe | wc -w)" 8
  idle "${in_image[@]}" "$IMAGES/sandbox"
  assert_quiet gpufence doctor --pid "$PID"
}
@test "in an image, libcuda is empty or missing until the printed fix brings the node's" {
  start_node && start_apptainer && run_story containers
}

new_title() {
  CUDA_VISIBLE_DEVICES=9 as user1 sh -c 'perl -e "\$0 = q(ray::IDLE); sleep 1000"; true' >/dev/null 2>&1 &
  await pgrep -f ^ray::IDLE >/dev/null
  assert_finds mask-out-of-range gpufence doctor --pid "$(pgrep -f ^ray::IDLE)"
  assert_has "not checked: its own variables: it has written its title over them, so its parent's were used"
}
@test "a process that has written a title over its variables is judged by its parent's" {
  need perl
  start_node && run_story new_title
}

one_line_of_json() {
  try as user1 env CUDA_VISIBLE_DEVICES=$'"1\n\xff' gpufence doctor --json
  assert_status 1
  assert_equal "$(wc -l <<<"$output")" 1
  assert_equal "$(jq -c '[.schema, .node, (.gpus | length), (.findings[] | .id, .severity, .remedies[0].by)]' <<<"$output")" \
    '[1,"gpunode",8,"mask-malformed","error","user"]'
  jq -e '.findings[0] | (.message | length > 0) and (.fix | endswith("unset CUDA_VISIBLE_DEVICES"))' <<<"$output"
  assert_equal "$(gpufence doctor --json | jq -c .findings)" "[]"
}
@test "--json is one line with the node's name" {
  need jq
  start_node && run_story one_line_of_json
}

# A mount whose server never answers: whoever looks into it waits until killed.
stall() {
  mkdir -p "$1"
  exec {fuse}<>/dev/fuse
  mount -i -t fuse -o "fd=$fuse,rootmode=40000,user_id=0,group_id=0,allow_other" stalled "$1"
}

stuck_things() {
  stall "$LAB/stalled"
  LD_LIBRARY_PATH='' idle env LD_LIBRARY_PATH="$LAB/later"
  ln -s stalled "$LAB/later"
  gpufence doctor --pid "$PID" >libraries &
  local waiting=$!
  echo "init hang" >>/run/gpufence-sim/nvml
  gpufence doctor >hung &
  local asking=$!
  unshare --mount bash -ec "$(declare -f stall); stall /proc/driver/nvidia/gpus; gpufence doctor --node >node & gpufence doctor; wait" \
    2>driver && fail "doctor did not fail"
  wait "$waiting"
  assert_equal "$(<libraries)" \
    "ok: no job or lease was found, and this process can open 8 of 8 GPUs; checked: device nodes, masks; not checked: its libraries: a folder on their search path gives no answer"
  grep -q "a GPU driver is stuck" driver
  await grep -q "a GPU driver is stuck.*\[gpu-unreadable\]" node
  wait "$asking" && fail "doctor did not fail"
  grep -q "CUDA does not start: it gave no answer in 30 s \[driver-failed\]" hung
}
@test "a stuck driver or file system is reported, and not waited for" { start_node && run_story stuck_things; }
