#!/usr/bin/env bats
# Which GPU Slurm's number means, judged by NVIDIA's own libcuda and NVML. The node's minors are out of PCI order.
# shellcheck disable=SC2016,SC2153,SC2154,SC2030,SC2031,SC2317 # quoted commands and most functions run on the node
load lib/common
load lib/node
load lib/slurm
load lib/slurm-modules
load lib/nvidia
load lib/doctor

setup() { need_nvidia; }

teardown() {
  print_slurm_logs
  stop_node
}

with_nvml() { echo "PluginDir=$(dirname "$(compgen -G '/usr/lib/*/slurm-wlm/gres_gpu.so')"):$NVIDIA/slurm"; }
cuda_in() { as "$1" srun --jobid "$2" --overlap "${@:3}" gpufence-cuda-probe; }

# cuda_of USER [WRAPPER...]: starts a job that stays. USER.saw gets CUDA's list with its mask, and then without.
cuda_of() {
  as "$1" srun --gres=gpu:1 "${@:2}" sh -c 'exec >"$0.new"; gpufence-cuda-probe; env -u CUDA_VISIBLE_DEVICES gpufence-cuda-probe
    mv "$0.new" "$0.saw"; exec sleep infinity' "$TMPDIR/$1" &>"$LAB/log/$1" &
  await test -e "$1.saw"
}
unfenced_on() { gpu_uuids "$1" && gpu_uuids {0..7}; }
fenced_on() { gpu_uuids "$1" && gpu_uuids "$1"; }

neighbours() {
  cuda_of user1
  allocate user4 --gres=gpu:1 >/dev/null
  cuda_of user2 gpufence run
  set_up_gpufence
  cuda_of user3
  assert_equal "$(squeue -h -t RUNNING | wc -l)" 4
  assert_equal "$(<user1.saw)" "$(unfenced_on 0)"
  assert_equal "$(<user2.saw)" "$(fenced_on 2)"
  assert_equal "$(<user3.saw)" "$(fenced_on 3)"
  # A new step of the job from before the plugin stays on the GPU where its first one computes.
  assert_equal "$(cuda_in user1 1 env -u CUDA_VISIBLE_DEVICES)" "$(gpu_uuids 0)"
}
# bats test_tags=host-only
@test "AutoDetect=nvml: an unfenced job, one under run and one under the plugin each have a GPU of their own" {
  start_plain_slurm --conf "$(with_nvml)" --gres AutoDetect=nvml
  run_story neighbours
}
# bats test_tags=host-only
@test "File=/dev/nvidia[0-7]: the same, although position 2 names the file of the unfenced job's GPU" {
  start_plain_slurm
  run_story neighbours
}

upgrade() {
  local old second third fourth
  old=$(hold_job user1 --gres=gpu:1)
  # Release 0.1.0 took position 0 for /dev/nvidia0, which is GPU 2.
  printf '{"schema":1,"kind":"slurm","id":"%s","uid":61001,"job":"%s","gpus":["0000:47:00.0"],"uuids":[],%s}\n' \
    "$old" "$old" '"cgroup":"","fence":"","said_by":"scheduler","since":1' >"/run/gpufence/holds/slurm-$old.json"
  second=$(allocate user2 --gres=gpu:1)
  third=$(allocate user3 --gres=gpu:1)
  assert_equal "$(cuda_in user1 "$old")" "$(gpu_uuids 2)"
  assert_equal "$(cuda_in user2 "$second")" "$(gpu_uuids 1)"
  assert_equal "$(cuda_in user3 "$third")" "$(gpu_uuids 0)"

  # The job that gave way keeps its GPU when the old one has gone.
  scancel "$old"
  fourth=$(allocate user4 --gres=gpu:1)
  assert_equal "$(cuda_in user4 "$fourth")" "$(gpu_uuids 2)"
  assert_equal "$(cuda_in user3 "$third" gpufence run)" "$(gpu_uuids 0)"
  cancel_jobs
  assert_equal "$(as user1 srun --gres=gpu:1 gpufence-cuda-probe)" "$(gpu_uuids 0)"
}
# bats test_tags=host-only
@test "after an upgrade, no new job lands on the GPU of a job that the last release recorded" {
  start_fenced_slurm
  run_story upgrade
}

# Under ConstrainDevices, Slurm's own fence shows what it means by each position.
same_as_slurm() {
  local job jobs=() slurms=() ours=() n
  for ((n = 0; n < $1; n++)); do jobs+=("$(allocate user1 --gres=gpu:1)"); done
  for job in "${jobs[@]}"; do slurms+=("$(cuda_in user1 "$job")"); done
  assert_equal "$(printf '%s\n' "${slurms[@]}" | grep -E '^(GPU|MIG)-[^ ]*$' | sort -u | wc -l)" "$1"
  # From outside a job there is no fence of Slurm's to fall back on.
  for job in "${jobs[@]}"; do ours+=("$(as user1 gpufence run --job "$job" gpufence-cuda-probe)"); done
  assert_equal "${ours[*]}" "${slurms[*]}"
}
# bats test_tags=host-only
@test "whole GPUs and MIG instances are in the order that slurmd gives them" {
  cat >"$BATS_TEST_TMPDIR/node.json" <<END
{"gpus": [
  {"vendor": "nvidia", "pci": "0000:07:00.0", "minor": 3, "mig": [{"gi": 9}]},
  {"vendor": "nvidia", "pci": "0000:0f:00.0", "minor": 2},
  {"vendor": "nvidia", "pci": "0000:47:00.0", "minor": 1, "mig": [{"gi": 7}, {"gi": 8}]},
  {"vendor": "nvidia", "pci": "0000:4e:00.0", "minor": 0}]}
END
  NODE=$BATS_TEST_TMPDIR/node.json start_plain_slurm --constrain --conf "$(with_nvml)" --gres AutoDetect=nvml --node-gres gpu:5
  run_story same_as_slurm 5
}

stale_files() {
  start_syslog
  echo 'Name=gpu File=/dev/nvidia[7,6,5,4,3,2,1,0]' >/etc/slurm/gres.conf
  local job
  job=$(allocate user1 --gres=gpu:1)
  assert_equal "$(as user1 srun --jobid "$job" sh -c "$REPORT")" "$(fenced_to 2)"
  await logged "ConstrainDevices left 0 (GPU-35a012ac) open"
  assert_equal "$(as user1 gpufence run --job "$job" gpufence-cuda-probe)" "$(gpu_uuids 2)"
}
@test "where gres.conf has changed behind slurmd's back, a task gets what ConstrainDevices left open" {
  start_fenced_slurm --constrain
  run_story stale_files
}

ambiguous_numbers() {
  local said="Slurm's GPU 0 is /dev/nvidia0 (GPU-35a012ac), which gpufence gives its job, but with no fence CUDA takes /dev/nvidia2"
  mkdir -p /etc/slurm
  echo 'Name=gpu File=/dev/nvidia[0-7]' >/etc/slurm/gres.conf
  for count in 8 4; do
    printf '%s\n' GresTypes=gpu TaskPlugin=task/cgroup "NodeName=gpunode Gres=gpu:$count" >/etc/slurm/slurm.conf
    for command in lint 'doctor --node'; do
      try sh -c "gpufence $command"
      if ((count == 8)); then assert_lacks numbers-ambiguous; else assert_has "$said"; fi
    done
  done
  cp -r /etc/slurm elsewhere
  try gpufence lint elsewhere
  assert_lacks numbers-ambiguous
  echo ConstrainDevices=yes >/etc/slurm/cgroup.conf
  try gpufence lint
  assert_lacks numbers-ambiguous
}
@test "lint and doctor --node say where the files hold although CUDA reads the numbers otherwise" {
  start_node && run_story ambiguous_numbers
}
