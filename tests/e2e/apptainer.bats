#!/usr/bin/env bats
# Apptainer and Singularity, under `gpufence run` and `gpufence container`, on the real Apptainer.
# shellcheck disable=SC2016,SC2154 # single quotes are for the shell in the container; `try` sets output
load lib/common
load lib/node
load lib/fences
load lib/images
load lib/doctor
load lib/leases
load lib/service

setup() { need_apptainer; }
teardown() { stop_node; }

# with_apptainer FENCE FUNCTION [OPTIONS OF gpufence-sim]
with_apptainer() { STORY=$2 under "$1" furnished "${@:3}"; }
furnished() { "$SOURCE/tests/e2e/lib/images/furnish" && "$STORY"; }
contained() { as "$WHO" gpufence container "$@"; }

unchanged_command() {
  enter_job 2 3
  try unfenced apptainer exec "$IMAGES/cuda.sif" sh -c 'gpufence-probe; cuda-probe'
  assert_has "$(all_gpu_nodes)"
  assert_has "file too short"

  try fenced singularity exec "$IMAGES/cuda.sif" sh -c 'gpufence-probe; cuda-probe; echo $CUDA_VISIBLE_DEVICES $GPUFENCE_FENCE'
  assert_output "$(printf '%s\n' "$(gpu_nodes 2 3)" "nvidia0 nvidia1" "0,1 $FENCE")"
  assert_healthy fenced apptainer exec "$IMAGES/sandbox" "$BUILD/bin/gpufence" doctor
}

@test "cgroup v2: a SIF image gets the job's GPUs and the host's driver with no change to the command" {
  with_apptainer cgroup2 unchanged_command
}
@test "cgroup v1: the same" { with_apptainer cgroup1 unchanged_command; }
@test "namespace: the same" { with_apptainer namespace unchanged_command; }

drivers_left_out() {
  enter_job 2
  APPTAINER_NV=0 try fenced apptainer exec "$IMAGES/sandbox" cuda-probe
  assert_has "file too short"
  try fenced -G none apptainer exec "$IMAGES/sandbox" cuda-probe
  assert_has "file too short"
}

@test "the host's driver stays out where the user says so, or there is no GPU" {
  with_apptainer namespace drivers_left_out
}

clean_environment() {
  enter_job 2 3
  export APPTAINERENV_CUDA_VISIBLE_DEVICES=7
  local report='gpufence-probe; cuda-probe; echo $CUDA_VISIBLE_DEVICES'
  try unfenced apptainer exec --nv --containall "$IMAGES/sandbox" sh -c "$report"
  assert_has "nvidia0 nvidia1 nvidia2 nvidia3 nvidia4 nvidia5 nvidia6 nvidia7"
  assert_lacks renderD

  try contained -G 3,2 apptainer exec --containall --gpus all "$IMAGES/sandbox" sh -c "$report"
  assert_output "$(printf '%s\n' "$(gpu_nodes 2 3 | sed 's|dri/card0 ||')" "nvidia1 nvidia0" 1,0)"
  try contained singularity -q exec -e --gpus device=3 "$IMAGES/sandbox" sh -c "$report"
  assert_output "$(printf '%s\n' "$(gpu_nodes 3)" nvidia1 0)"
  assert_healthy contained apptainer exec --containall --bind "$BUILD" "$IMAGES/sandbox" "$BUILD/bin/gpufence" doctor
}

@test "the GPUs, their order and their render nodes survive --containall and --cleanenv" {
  with_apptainer cgroup2 clean_environment
}

other_vendors() {
  local report='gpufence-probe; ls /dev/kfd; echo "${HIP_VISIBLE_DEVICES-unset}"' amd intel
  amd=$(gpufence list --json | jq -r '.gpus[] | select(.vendor == "amd") | .nodes | map(.[5:]) | sort | join(" ")')
  intel=$(gpufence list --json | jq -r '.gpus[] | select(.vendor == "intel") | .nodes | map(.[5:]) | sort | join(" ")')
  try unfenced apptainer exec --containall "$IMAGES/sandbox" gpufence-probe
  assert_output ""
  try contained -G 0000:43:00.0 apptainer -s exec --containall "$IMAGES/sandbox" sh -c "$report"
  assert_output "$(printf '%s\n' "$amd" /dev/kfd unset)"
  try contained -G 0000:c1:00.0 apptainer exec --containall "$IMAGES/sandbox" gpufence-probe
  assert_output "$intel"
}

@test "an AMD GPU and an Intel GPU are there under --containall" {
  need jq
  with_apptainer namespace other_vendors --node mixed
}

# Neither Debian nor conda-forge builds a setuid Apptainer. This has the files by which gpufence knows one, and
# hands its arguments to the real, unprivileged program.
look_setuid() {
  local real
  real=$(realpath "$(command -v apptainer)")
  install -D -m 4755 /dev/null "$LAB/suid/libexec/apptainer/bin/starter-suid"
  printf '#!/bin/sh\nexec %s "$@"\n' "$real" | install -D /dev/stdin "$LAB/suid/bin/apptainer"
  ln -s "${real%/bin/*}/etc" "$LAB/suid/etc"
  PATH=$LAB/suid/bin:$PATH
}

setuid_installation() {
  look_setuid
  enter_job 2 3
  echo home | as user1 tee note >/dev/null
  echo tmp >/tmp/note && echo shm >/dev/shm/note
  try unfenced apptainer exec --nv --contain "$IMAGES/sandbox" gpufence-probe
  assert_has nvidia7

  try contained apptainer exec --nv "$IMAGES/cuda.sif" sh -c \
    'gpufence-probe; cuda-probe; echo $GPUFENCE_FENCE $(cat ~/note ./note /tmp/note /dev/shm/note) /dev/infiniband/*'
  assert_output "$(printf '%s\n' "$(gpu_nodes 2 3 | sed 's|dri/card0 ||')" "nvidia0 nvidia1" \
    "namespace home home tmp shm /dev/infiniband/uverbs0")"
  assert_healthy contained apptainer exec "$IMAGES/sandbox" "$BUILD/bin/gpufence" doctor
  try contained --dry-run apptainer exec "$IMAGES/sandbox" true
  assert_lacks "gpufence run"
  try contained apptainer exec --bind /dev "$IMAGES/sandbox" true
  assert_status 125
  assert_has "'--bind /dev' would give the container /dev/nvidia2"

  start_service
  try contained apptainer exec "$IMAGES/sandbox" sh -c 'gpufence-probe; cuda-probe; echo ${GPUFENCE_FENCE%[12]}'
  assert_output "$(printf '%s\n' "$(gpu_nodes 2 3)" "nvidia0 nvidia1" cgroup)"
}

@test "a setuid installation gets a /dev of its own with its home, /tmp and driver, or else the service's fence" {
  with_apptainer namespace setuid_installation
}

fake_root() {
  echo user1:200000:65536 | tee /etc/subuid >/etc/subgid
  enter_job 2
  try contained apptainer exec --fakeroot "$IMAGES/sandbox" sh -c 'gpufence-probe; cuda-probe; wc -l </proc/self/uid_map'
  assert_output "$(printf '%s\n' "$(gpu_nodes 2 | sed 's|dri/card0 ||')" nvidia0 2)"
}

@test "--fakeroot keeps its range of ids, which takes a setuid helper" {
  need newuidmap
  with_apptainer namespace fake_root
}

one_mig_instance() {
  local instance=MIG-8e25d0c4-daca-3c06-f5ff-0c03bb5d7385 expected="nvidia-caps/nvidia-cap84 nvidia-caps/nvidia-cap85 nvidia0"
  try unfenced apptainer exec --nv --containall "$IMAGES/sandbox" gpufence-probe
  assert_has nvidia-cap66
  try contained -G "$instance" apptainer exec --containall "$IMAGES/sandbox" gpufence-probe
  assert_output "$expected"
  look_setuid
  try contained -G "$instance" apptainer exec --containall "$IMAGES/sandbox" gpufence-probe
  assert_output "$expected"
}

@test "one MIG instance, with a fence and without" { with_apptainer namespace one_mig_instance --node mig; }

refusals() {
  enter_job 2 3
  local options
  for options in "--gpus device=5" "--gpus 3" "--env NVIDIA_VISIBLE_DEVICES=$(gpu_uuid 0)" "-B /dev/nvidia7" \
    "--device nvidia.com/gpu=0"; do
    # shellcheck disable=SC2086 # two words
    try contained apptainer exec $options "$IMAGES/sandbox" echo COMMAND RAN
    assert_status 125
    assert_has "'$options'"
    assert_has "are: 2 (GPU-35a012ac), 3 (GPU-b75a4bf8)"
    assert_lacks "COMMAND RAN"
  done
  try contained apptainer exec "$IMAGES/sandbox" echo --gpus device=5 -B /dev/nvidia7
  assert_output "--gpus device=5 -B /dev/nvidia7"
  try contained charliecloud run x
  assert_status 125
  assert_has "those are: apptainer, singularity"
  try contained "$LAB/absent/apptainer" exec x y
  assert_status 127
  try contained apptainer --version
  assert_has "apptainer version"
}

@test "someone else's GPU is refused, and the contained command's arguments are left alone" {
  with_apptainer namespace refusals
}

passing_through() {
  enter_job 2
  try contained apptainer exec "$IMAGES/sandbox" sh -c 'read -r line; echo "$line"; exit 42' <<<input
  assert_status 42
  assert_output input
  try as user1 script -qec "gpufence container apptainer exec $IMAGES/sandbox sh -c 'test -t 0 -a -t 1'" /dev/null
  assert_status 0

  as user1 gpufence container apptainer exec "$IMAGES/sandbox" \
    sh -c 'trap "exit 7" TERM; : >/tmp/ready; while :; do sleep 0.1; done' &
  await test -e /tmp/ready
  kill $!
  wait $! || status=$?
  assert_status 7
}

@test "input, terminal, signals and exit status pass through" { with_apptainer namespace passing_through; }

pasted_line() {
  enter_job 2 3
  local line
  line=$(contained --dry-run -G 3 apptainer exec -e "$IMAGES/sandbox" sh -c 'cuda-probe; gpufence-probe; echo "$0"' "it's \$HOME")
  try unfenced sh -c "$line"
  assert_output "$(printf '%s\n' nvidia1 "$(gpu_nodes 3)" "it's \$HOME")"
}

@test "the line of --dry-run does the same when it is pasted" { with_apptainer namespace pasted_line; }

instance() {
  contained -G 4 apptainer -s instance start "$IMAGES/sandbox" worker
  is_busy -G 4
  try contained apptainer exec instance://worker gpufence-probe
  assert_output "$(gpu_nodes 4)"
  unfenced apptainer -s instance stop --force worker
  await is_free -G 4
}

@test "an instance keeps its GPU and its lease until it stops" { with_apptainer namespace instance; }
