#!/usr/bin/env bats
# doctor under a real Slurm, as a user with no root meets it.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/slurm
load lib/slurm-modules
load lib/doctor

teardown() {
  [ -n "${BATS_TEST_COMPLETED-}" ] || print_slurm_logs
  stop_node
}

# with_fix ID LAUNCHER...: doctor, started by the printed fix under that launcher, has no warning left.
with_fix() {
  local fix
  fix=$(printed_fix "$1")
  assert_healthy "${@:2}" sh -c "${fix/COMMAND/gpufence doctor}"
}

plain_slurm() {
  # With a GPU left out of gres.conf, Slurm's GPU 0 is /dev/nvidia0, which CUDA counts as 2.
  assert_finds "mask-wrong-gpu not-enforced mask-foreign-vendor" as user1 srun --gres=gpu:1 gpufence doctor
  assert_has "export CUDA_VISIBLE_DEVICES=2 "
  with_fix not-enforced as user1 srun --gres=gpu:1
  assert_quiet as user1 srun gpufence run gpufence doctor
  assert_quiet as user1 gpufence doctor

  # slurmd starts a step outside the fence that srun is in, but with its variables.
  local nested=(as user1 srun --gres=gpu:1 gpufence run --fence namespace srun --overlap)
  assert_equal "$("${nested[@]}" printenv GPUFENCE_FENCE)" namespace
  # Only a process that has a fence is told that this socket leads out of it.
  mkdir -p /run/user/61001/systemd
  perl -MIO::Socket::UNIX -e 'umask 0; IO::Socket::UNIX->new(Local => "/run/user/61001/systemd/private") or die'
  assert_finds fence-escapable "${nested[@]:0:8}" gpufence doctor
  assert_finds "mask-wrong-gpu not-enforced mask-foreign-vendor" "${nested[@]}" gpufence doctor
  rm -r /run/user/61001

  local job
  job=$(hold_job user1 --gres=gpu:1)
  assert_finds outside-job as user1 gpufence doctor
  assert_has "outside its owner's Slurm job $job"
  local fix
  fix=$(printed_fix outside-job)
  assert_quiet as user2 gpufence doctor
  assert_quiet as user1 sh -c "${fix/COMMAND/gpufence run gpufence doctor}"
  # As in a container that a daemon started with the job's variables.
  assert_finds outside-job as user1 env SLURM_JOB_ID="$job" SLURMD_NODENAME=gpunode SLURM_JOB_GPUS=0 \
    gpufence run gpufence doctor
  hold_job user1 --gres=gpu:1 >/dev/null
  assert_finds outside-job as user1 gpufence doctor
  assert_lacks "not checked"

  rm -r /proc/driver/nvidia/gpus/*
  try as user2 srun --gres=gpu:1 gpufence doctor
  assert_has "is not on this node [granted-gpu-blocked]"
}
@test "without ConstrainDevices: the wrong GPU, no fence, and a login outside its job" {
  start_node --cgroup "$(slurm_cgroup)" && start_slurm --node-gres gpu:7 && run_story plain_slurm
}

constrained_slurm() {
  assert_finds "graphics-open mask-foreign-vendor" as user1 srun --gres=gpu:1 gpufence doctor
  with_fix graphics-open as user1 srun --gres=gpu:1

  assert_finds "peer-gpu-hidden peer-gpu-hidden" as user1 srun -n 2 --gpus-per-task=1 gpufence run gpufence doctor
  local fix
  fix=$(printed_fix peer-gpu-hidden)
  assert_quiet as user1 sh -c "${fix/COMMAND/gpufence run gpufence doctor}"

  local job
  job=$(hold_job user1 --gres=gpu:1)
  assert_finds graphics-open as user1 ssh gpunode gpufence doctor
  with_fix graphics-open as user1 sh -c 'ssh gpunode "$2"'
  try as user1 srun --jobid "$job" --overlap --gres=gpu:0 gpufence doctor
  assert_has "but cannot open it [granted-gpu-blocked]"
  assert_has "srun --overlap --pty bash"
}
@test "with ConstrainDevices: open render nodes, tasks fenced apart, and a step without its job's GPU" {
  start_node --cgroup "$(slurm_cgroup)" && start_slurm --constrain --ssh && run_story constrained_slurm
}

administrators_fix() {
  assert_finds "not-enforced mask-foreign-vendor" as user1 srun --gres=gpu:1 gpufence doctor
  PATH=$PREFIX/bin:$PATH sh -c "$(printed_fix not-enforced administrator)" >/etc/slurm/plugstack.conf
  restart_slurmd
  assert_quiet as user1 srun --gres=gpu:1 gpufence doctor
  assert_quiet gpufence doctor --node
  assert_has "Slurm plugin for"

  echo ConstrainDevices=yes >>/etc/slurm/cgroup.conf
  restart_slurmd
  assert_finds "peer-gpu-hidden peer-gpu-hidden" as user1 srun -n 2 --gpus-per-task=1 gpufence doctor
}
@test "the administrator's printed fix makes jobs healthy, and a peer's render node is no trespass" {
  start_plain_slurm --conf TaskPlugin=task/cgroup && run_story administrators_fix
}

two_nodes() {
  try as user1 srun -N 2 gpufence run gpufence doctor --json
  assert_status 0
  assert_equal "$(jq -r .node <<<"$output" | sort | paste -sd ' ')" "node1 node2"
  # srun mixes lines that are longer than 1 KiB.
  output=$(as user1 srun -N 2 -n 8 --gres=gpu:1 gpufence doctor --json 2>/dev/null) || true
  assert_equal "$(awk 'length >= 1024' <<<"$output")" ""
  assert_equal "$(jq -r '.findings[].id' <<<"$output" | grep -c not-enforced)" 8
  assert_equal "$(as user1 srun -N 1 -n 1 gpufence run gpufence doctor --json | jq '.gpus | length')" 8
}
@test "--json from srun gives one line for each node, with its name" {
  need jq
  start_node --cgroup "$(slurm_cgroup)" && start_slurm --slurmd "node1 node2" && run_story two_nodes
}
