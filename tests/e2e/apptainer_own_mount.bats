#!/usr/bin/env bats
# An Apptainer that is installed on a mount of its own, as on a cluster's shared software tree.
# shellcheck disable=SC2016 # single quotes are for another shell
load lib/common
load lib/node
load lib/fences
load lib/images

teardown() { stop_node; }

own_mount() {
  local prefix command=(apptainer -s exec "$IMAGES/sandbox" gpufence-probe)
  prefix=$(realpath "$(command -v apptainer)") && prefix=${prefix%/bin/*}
  mount --bind "$prefix" "$prefix"
  "$SOURCE/tests/e2e/lib/images/furnish"
  printf '#!/bin/sh\nexec %s\n' "${command[*]}" | install /dev/stdin "$LAB/bin/wrapper"
  enter_job 2
  assert_equal "$(unfenced "${command[@]}")" "$(all_gpu_nodes)"
  assert_equal "$(fenced "${command[@]}")" "$(gpu_nodes 2)"
  assert_equal "$(LINE=${command[*]} fenced sh -c 'exec $LINE')" "$(gpu_nodes 2)"
  # This is the fault, brought back by closing the descriptor that holds the namespace.
  try fenced bash -c 'held=$(find /proc/$$/fd -lname "mnt:*" -printf %f); exec {held}<&-; exec "$@"' bash "${command[@]}"
  assert_has "failed to resolve session directory"
  assert_equal "$(fenced wrapper)" "$(gpu_nodes 2)"
  assert_equal "$(fenced env A=1 bash -c 'cd /; wrapper')" "$(gpu_nodes 2)"
  assert_equal "$(fenced bash "$LAB/bin/wrapper")" "$(gpu_nodes 2)"
  assert_equal "$(unfenced gpufence container "${command[@]}")" "$(gpu_nodes 2)"
}
@test "it works as the namespace fence's own command, and through a script that execs it" {
  need_apptainer && under namespace own_mount
}
