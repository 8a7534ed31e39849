#!/usr/bin/env bats
# The real Podman under the guard. tests/guest/guard.bats has Docker.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/service
load lib/leases
load lib/images
load lib/podman
load lib/guard

teardown() { stop_node; }

# GPU 2 is /dev/nvidia0. The container's user 5 is one of its owner's subordinate uids.
plain() { as "$1" podman run --rm --cgroups=disabled --user "$2" --device /dev/nvidia0 --device /dev/nvidia1 cuda gpufence-probe; }

rootless() {
  configure 'guard = "off"'
  start_service
  hold user1 job -G 2
  assert_equal "$(plain user2 0), $(plain user2 5)" "nvidia0 nvidia1, nvidia0 nvidia1"
  configure
  await opens user2 "$(all_but 2)"
  assert_equal "$(plain user2 0), $(plain user2 5)" "nvidia1, nvidia1"
  assert_equal "$(plain user1 0), $(plain user1 5)" "nvidia0 nvidia1, nvidia0 nvidia1"

  configure 'guard = "all"'
  await opens user2 "$(gpu_nodes)"
  assert_equal "$(as user2 gpufence container -G 3 podman run --rm --user 5 cuda gpufence-probe /dev/nvidia{0,1})" nvidia1
}
@test "rootless Podman is kept out, but not the holder's, whatever its uid: v2" {
  start_node --cgroup v2 && start_podman user1 user2 && run_story rootless
}
@test "the same on v1" {
  start_node --cgroup v1 && start_podman user1 user2 && run_story rootless
}

in_container() { gpufence container -G 3 podman run --rm "$@" cuda sh -c 'gpufence-probe /dev/nvidia[01]'; }

rootful() {
  configure 'guard = "all"'
  start_service
  await opens user2 "$(gpu_nodes)"
  assert_equal "$(plain root 0), $(plain root 2000)" "nvidia0 nvidia1, "
  assert_equal "$(in_container --user 2000)" nvidia1
}
@test "rootful Podman: any user of a container in the lease's cgroup has its GPU" {
  start_node --cgroup v2 && start_podman root && run_story rootful
}

uids_only() {
  configure 'guard = "all"'
  start_service_with_uids_only
  await opens user2 "$(gpu_nodes)"
  assert_equal "$(in_container)" nvidia1
  try in_container --user 2000
  assert_status 125
  assert_has "as the user 2000, the container could not open its GPUs"
}
@test "where the kernel tells only uids, a container runs as the holder or is refused" {
  start_node --cgroup v2 && start_podman root && run_story uids_only
}
