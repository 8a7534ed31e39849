#!/usr/bin/env bats
# Outside a job that gpufence knows, an inherited mask is an assignment.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases

teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }

# given VARIABLE=VALUE... [ARGUMENTS OF run]: the ids that the command gets.
given() {
  local variables=()
  while [[ ${1-} == *=* ]]; do variables+=("$1") && shift; done
  as user1 env "${variables[@]}" gpufence run "$@" printenv GPUFENCE_GPUS
}

exactly_those() {
  assert_equal "$(given)" "$(gpu_uuid 0)"
  assert_equal "$(as user1 env CUDA_VISIBLE_DEVICES=5 gpufence run gpufence-probe)" "$(gpu_nodes 5)"
  assert_equal "$(as user1 env LSB_JOBID=7 gpufence run gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(as user1 env LSB_JOBID=7 CUDA_VISIBLE_DEVICES=5 gpufence run gpufence-probe)" "$(gpu_nodes 5)"
  assert_equal "$(given CUDA_VISIBLE_DEVICES=5,2)" "$(gpu_uuid 5),$(gpu_uuid 2)"
  assert_equal "$(given CUDA_VISIBLE_DEVICES="$(gpu_uuid 6)")" "$(gpu_uuid 6)"
  local none
  for none in "" -1 NoDevFiles 10000; do
    assert_equal "$(as user1 env CUDA_VISIBLE_DEVICES=$none gpufence run gpufence-probe)" "$(gpu_nodes)"
  done
  assert_equal "$(given CUDA_VISIBLE_DEVICES=5 -G 1)" "$(gpu_uuid 1)"
  # No AMD GPU is here for this one to name.
  assert_equal "$(given ROCR_VISIBLE_DEVICES=3)" "$(gpu_uuid 0)"
  [[ $(as user1 env CUDA_VISIBLE_DEVICES=5 gpufence env) == *"$(gpu_uuid 5)"* ]]
}
@test "with no choice, run takes exactly the GPUs of the mask, and --gpu-ids overrides it" { story exactly_those; }

among_those() {
  CUDA_VISIBLE_DEVICES=5,6 hold user1 a -g 1
  CUDA_VISIBLE_DEVICES=5,6 hold user2 b -g 1
  assert_equal "$(gpus_of a) $(gpus_of b)" "5 6"
  CUDA_VISIBLE_DEVICES=5,6 is_busy -g 1
  CUDA_VISIBLE_DEVICES=5 is_busy
  try given CUDA_VISIBLE_DEVICES=2,3 -g 3
  assert_status 125
  assert_has "3 GPUs can never be had: CUDA_VISIBLE_DEVICES=2,3 has 2"
  try given CUDA_VISIBLE_DEVICES= -g 1
  assert_status 125
  assert_has "has no GPU"
}
@test "--gpus chooses among the GPUs of the mask, and they are leased" { story among_those; }

unclear() {
  local mask
  for mask in 9 2,x 2,2 GPU-deadbeef; do
    try given CUDA_VISIBLE_DEVICES=$mask
    assert_status 125
    assert_has "cannot tell which GPUs CUDA_VISIBLE_DEVICES=$mask assigns"
  done
  sed -i 's/NVIDIA A100.*/Tesla K40m/' /proc/driver/nvidia/gpus/0000:07:00.0/information
  try given CUDA_VISIBLE_DEVICES=1
  assert_status 125
  assert_has "fastest first"
  assert_equal "$(given CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID)" "$(gpu_uuid 1)"
}
@test "a mask that cannot be read, or can be read in two ways, is refused" { story unclear; }

on_amd() {
  # ROCm counts the card at 85:00 first.
  assert_equal "$(given ROCR_VISIBLE_DEVICES=5)" 0000:0a:00.1
  assert_equal "$(given HIP_VISIBLE_DEVICES=1)" 0000:85:00.1
  assert_equal "$(given CUDA_VISIBLE_DEVICES=2)" 0000:85:00.2
  assert_equal "$(given ROCR_VISIBLE_DEVICES=6,7 HIP_VISIBLE_DEVICES=1)" 0000:0a:00.3
}
@test "AMD's masks count in ROCm's order, and stack" { story on_amd --node amd; }

on_intel() { assert_equal "$(given ZE_AFFINITY_MASK=1 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE)" 0000:9a:00.0; }
@test "Intel's mask is an assignment too" { story on_intel --node intel; }

pinned_worker() {
  local inner=(gpufence run printenv GPUFENCE_GPUS)
  assert_equal "$(as user1 gpufence run -G 6,2,4 "${inner[@]}")" "$(gpu_uuid 6),$(gpu_uuid 2),$(gpu_uuid 4)"
  assert_equal "$(as user1 gpufence run -G 6,2,4 env CUDA_VISIBLE_DEVICES=1 "${inner[@]}")" "$(gpu_uuid 4)"
}
@test "inside another run, a worker that its launcher pinned stays on that GPU" { story pinned_worker; }
