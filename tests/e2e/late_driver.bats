#!/usr/bin/env bats
# A command that starts before the driver has loaded. pbs.bats and condor.bats have the same story.
load lib/common
load lib/node
load lib/driver

teardown() { stop_node; }

stays_fenced() {
  unload_driver
  assert_equal "$(across_driver_load as "$1")" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  unload_driver
  assert_equal "$(across_driver_load as "$1" gpufence run --gpu-ids none --fence "$2")" "$(gpu_nodes)"
}

@test "run with no GPU keeps out the GPUs that appear later: cgroup" {
  start_node
  run_story stays_fenced root cgroup
}

@test "run with no GPU keeps out the GPUs that appear later: namespace" {
  start_node
  run_story stays_fenced user1 namespace
}

@test "run with no GPU keeps out the GPUs that appear later: landlock" {
  start_node
  run_story stays_fenced user1 landlock
}
