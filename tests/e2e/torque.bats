#!/usr/bin/env bats
# Torque's files and hooks, with a stand-in for its MOM. tests/built/torque.bats has the real Torque.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # jobs expand their own variables; `try` sets output
load lib/common
load lib/node
load lib/service
load lib/doctor
load lib/starters

setup() { start_node; }
teardown() { stop_node; }

# begin USER ID [LINE...]: the files and variables of a job whose GPU file has those lines.
begin() {
  OWNER=$1
  mkdir -p /run/torque/{aux,mom_priv}
  export PBS_JOBID=$2 PBS_VERSION=TORQUE-6.1.3 PBS_NODEFILE=/run/torque/aux/$2 PBS_GPUFILE=/run/torque/aux/$2gpu
  echo gpunode >"$PBS_NODEFILE"
  (($# < 3)) || printf '%s\n' "${@:3}" >"$PBS_GPUFILE"
}
job() { as "$OWNER" "$@"; }
started() { job "$(hook torque-starter)" "$@"; }
pelogue() { env -i PBS_NODEFILE="$PBS_NODEFILE" PBS_MSHOST=gpunode "/run/torque/mom_priv/$1" "$PBS_JOBID" "$OWNER" users name; }

finds_its_gpus() {
  begin user1 9.server gpunode-gpu5 other-gpu0 gpunode.example.org-gpu1 gpunode-2-gpu7
  assert_equal "$(job gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  assert_equal "$(job gpufence run gpufence-probe)" "$(gpu_nodes 1 5)"
  assert_equal "$(cuda_sees job gpufence run)" "$(uuids 5 1)"
  try job gpufence doctor
  assert_status 1
  assert_has "Torque job 9.server"
  assert_has "gpufence setup torque"
  assert_lacks "PBS job"
  assert_lacks "setup pbs"
  assert_healthy job gpufence run gpufence doctor
  printf '\xef\xbb\xbfGPUNODE-gpu5\r\n\r\n' >"$PBS_GPUFILE"
  assert_equal "$(job gpufence run gpufence-probe)" "$(gpu_nodes 5)"
  assert_given 5 job
  begin user1 10.server
  assert_equal "$(job env CUDA_VISIBLE_DEVICES=5 gpufence run gpufence-probe)" "$(gpu_nodes)"
}
@test "a job has the GPUs that its file names on this host, and is not taken for OpenPBS's" { run_story finds_its_gpus; }

own_fence() {
  begin user1 9.server gpunode-gpu1
  assert_equal "$(env -u PBS_JOBID gpufence run -G /dev/nvidia1 env -u GPUFENCE_SCOPE PBS_JOBID=9.server \
    gpufence job --json | jq -r '.gpus[]')" "$(uuids 3)"
}
@test "where Torque's own fence took the index for the minor, the job has the GPU that it left open" { run_story own_fence; }

other_node() {
  begin user1 9.server
  rm "$PBS_NODEFILE"
  export CUDA_VISIBLE_DEVICES=2
  assert_equal "$(job gpufence run gpufence-probe)" "$(gpu_nodes 2)"
  printf '%s\n' '#!/bin/sh' "echo '    exec_host = first/0+gpunode/0'" \
    "echo '    exec_gpus = first-gpu/2+gpunode-gpu/6+gpunode-gpu/4'" >/usr/local/bin/qstat
  chmod 755 /usr/local/bin/qstat
  assert_equal "$(job env PATH="/usr/local/bin:$PATH" gpufence run gpufence-probe)" "$(gpu_nodes 4 6)"
}
@test "on a job's other nodes, which have no file, the server is believed before the mask" { run_story other_node; }

damaged() {
  begin user1 9.server gpunode-gpu8
  refused "9.servergpu: there is no GPU 8" job gpufence run
  for content in '' 'gpunode-gp' 'gpunode-gpu1\ngpunode-gpu1'; do
    printf '%b' "$content" >"$PBS_GPUFILE"
    refused "9.servergpu: the file is cut short" job gpufence run
  done
  echo gpunode-gpu >"$PBS_GPUFILE"
  refused "is not of the form HOST-gpuN" job gpufence run
}
@test "a truncated GPU file, or a GPU that is not there, is named" { run_story damaged; }

hooks() {
  begin user1 9.server gpunode-gpu3
  try gpufence setup torque --check
  assert_status 1
  gpufence setup torque | sh -e
  assert_equal "$(gpufence setup torque | grep -vc '^#')" 0
  refused "Torque job 9.server cannot start: the gpufence service is not running" started
  start_guard
  gpufence setup torque --check
  assert_equal "$(as user2 gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  pelogue prologue
  assert_equal "$(held)" "torque 9.server 61001 1"
  assert_equal "$(as user2 gpufence-probe)" "$(gpu_nodes 0 1 2 4 5 6 7)"
  echo gpunode-gpu0 >"$LAB/own"
  assert_equal "$(PBS_GPUFILE=$LAB/own CUDA_VISIBLE_DEVICES=0 started gpufence-probe)" "$(gpu_nodes 3)"
  assert_equal "$(cuda_sees started)" "$(uuids 3)"
  assert_equal "$(job env PBS_TASKNUM=1 SHELL=/bin/bash "$(hook torque-starter)" /bin/bash <<<'echo $0' | tail -1)" -bash
  assert_healthy started gpufence doctor
  pelogue epilogue
  nothing_is_held
  assert_equal "$(as user2 gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"

  pelogue prologue
  rm "$PBS_NODEFILE" # the job has ended, and its epilogue never ran
  begin user2 10.server gpunode-gpu4
  pelogue prologue
  assert_equal "$(held)" "torque 10.server 61002 1"

  begin user2 11.server gpunode-gpu9
  pelogue prologue # which must not fail, or Torque may take the node out of use
  refused "there is no GPU 9" started
}
@test "the printed lines record, fence and guard every job, whatever its variables say" { run_story hooks; }

privileged() {
  begin user1 9.server
  gpufence setup torque | sh -e
  gpufence lint /run/torque/mom_priv/config
  printf '$JOB_STARTER_RUN_PRIVILEGED True\r\n' >>/run/torque/mom_priv/config
  try gpufence lint /run/torque/mom_priv/config
  assert_status 1
  assert_has torque-starter-privileged
  refused "does not run a job as root" "$(hook torque-starter)"
}
@test "the starter never runs a job as root" { run_story privileged; }
