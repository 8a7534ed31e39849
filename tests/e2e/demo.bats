#!/usr/bin/env bats
# scripts/demo, given the build under test.
load lib/common
load lib/node

teardown() { stop_node; }

# The table's rows, without the column of device nodes.
verdicts() { awk '/^[0-9]/ { print $1, $(NF-3), $(NF-2), $(NF-1), $NF }' <<<"$output"; }
demo_as() { on_node as "$1" "$LAB/source/scripts/demo" "$LAB/build"; }

@test "on a machine with no GPU, the demo moves to the simulated node" {
  need_root
  [[ $(gpufence list --json) != *nodes* ]] || skip "this machine has a GPU"
  run -0 "$SOURCE/scripts/demo" "$BUILD"
  assert_has "this is a simulation"
  assert_equal "$(verdicts)" "$(printf '0 open open open -\n1 open open - open\n' && printf '%s open open - -\n' {2..7})"
  assert_has "without the service      0 1 2 3 4 5 6 7"
  assert_has "with the service's guard 2 3 4 5 6 7"
}

@test "on a machine with GPUs, the demo uses those, as an ordinary user" {
  start_node --node intel
  run -0 demo_as user1
  assert_lacks "is a simulation"
  assert_lacks "Job C"
  assert_has "fence: namespace"
  assert_equal "$(verdicts)" $'0 open open open -\n1 open open - open'
}

@test "with only one GPU, the second job is given none" {
  start_node --node mig
  run -0 demo_as root
  assert_equal "$(verdicts)" "0 open open open -"
  assert_has "with the service's guard none"
}
