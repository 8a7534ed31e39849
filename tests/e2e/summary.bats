#!/usr/bin/env bats
# summary, on what the real srun, pdsh and clush print. The parallel shells run their commands on the node itself.
# shellcheck disable=SC2016,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/slurm

teardown() { stop_node; }

parallel_shells() {
  local shell
  printf '#!/bin/sh\n[ "$1" != n03 ] || extra="--expect service"\n[ "$1" != n05 ] || { echo "no such program"; exit; }
SLURMD_NODENAME=$1 exec gpufence doctor --node --json $extra\n' | install /dev/stdin ask
  for shell in 'pdsh -R exec' 'clush -R exec' 'clush -b -R exec'; do
    $shell -w 'n[01-10]' ./ask %h >said 2>/dev/null </dev/null
    try gpufence summary said
    assert_status 1
    assert_has "not JSON: 'no such program'"
    assert_equal "$(grep -o '^n.*): [a-z]*' <<<"$output")" $'n03 (1 node): error\nn[01-02,04,06-10] (8 nodes): ok'
    assert_has "9 nodes, 1 with problems; 1 damaged line"
  done
  pdsh -R exec -w 'n[1-4]' env SLURMD_NODENAME=%h gpufence status --json >said
  try gpufence summary <(cat said)
  assert_status 0
  assert_has "n[1-4] (4 nodes): ok: 8 GPUs; 0 GPUs held"
  assert_equal "$(gpufence summary --json <said | jq -c '[.nodes, .groups[0].hosts, .damaged]')" '[4,"n[1-4]",[]]'
  try gpufence summary /dev/null
  assert_status 2
  try gpufence summary absent
  assert_has "cannot read absent: No such file"
}
@test "pdsh and clush" { need pdsh clush jq && start_node && run_story parallel_shells; }

under_srun() {
  srun -l -N2 -n4 -O gpufence status --json >said
  try gpufence summary said
  assert_status 0
  assert_has "n[1-2] (2 nodes): ok: 8 GPUs"
  srun -N2 gpufence doctor --node --json >said || true
  try gpufence summary said
  assert_has "n[1-2] (2 nodes): "
  assert_lacks damaged
}
@test "srun, with labels and without" {
  start_node --cgroup "$(slurm_cgroup)" && start_slurm --slurmd "n1 n2" && run_story under_srun
}
