#!/usr/bin/env bats
# The masks where CUDA goes through an MPS daemon. A socket stands in for the daemon.
# shellcheck disable=SC2030,SC2031,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/fences

teardown() { stop_node; }

make_socket() {
  mkdir -p "$1"
  python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' "$1/control"
}

mask() { fenced -G 5,2 printenv CUDA_VISIBLE_DEVICES; }

daemon_comes() {
  local uuids
  uuids=$(gpu_uuid 5),$(gpu_uuid 2)
  assert_equal "$(mask)" 1,0
  make_socket /tmp/nvidia-mps
  assert_equal "$(mask)" "$uuids"
  try unfenced gpufence env -G 5,2
  assert_has "CUDA_VISIBLE_DEVICES=$uuids"
  try fenced -G 5,2 gpufence doctor
  assert_lacks mask-not-ordinal
  try fenced -G 5,2 env CUDA_VISIBLE_DEVICES=0 gpufence doctor
  assert_has "an MPS daemon counts GPUs in its own way"

  export CUDA_MPS_PIPE_DIRECTORY=$LAB/mps
  assert_equal "$(mask)" 1,0
  make_socket "$LAB/mps"
  assert_equal "$(mask)" "$uuids"
}
@test "the mask holds UUIDs only where CUDA would find a daemon" { under namespace daemon_comes; }
