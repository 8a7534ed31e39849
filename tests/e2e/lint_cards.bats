#!/usr/bin/env bats
# lint on a node, where it can compare a GPU type with the cards.
# shellcheck disable=SC2154 # `try` sets output
load lib/common
load lib/node

teardown() { stop_node; }

# lint_type TYPE PLUGIN
lint_type() {
  mkdir -p /etc/slurm
  printf '%s\n' GresTypes=gpu TaskPlugin=task/cgroup "NodeName=gpunode Gres=gpu:$1:8" >/etc/slurm/slurm.conf
  echo ConstrainDevices=yes >/etc/slurm/cgroup.conf
  echo "AutoDetect=$2" >/etc/slurm/gres.conf
  try gpufence lint /etc/slurm
}

nvidia_cards() {
  lint_type v100 nvml
  assert_status 1
  assert_has "type 'v100' in Gres= matches no card"
  lint_type "$(sed -n 's/.*as the type: nvidia_\([a-z0-9]*\).*/\U\1/p' <<<"$output")" nvml
  assert_status 0
  assert_lacks "in Gres="
}
@test "a type that is no part of the cards' name, until the printed name replaces it" {
  start_node && run_story nvidia_cards
}

amd_cards() {
  lint_type mi250 rsmi
  assert_status 0
  assert_has "type 'mi250' in Gres= was not checked"
}
@test "on AMD, lint says that it did not check the type" { start_node --node amd && run_story amd_cards; }
