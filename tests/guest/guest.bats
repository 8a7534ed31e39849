#!/usr/bin/env bats
# The guest is what the other suites take it to be.
load ../e2e/lib/common

setup() { [ -n "${GPUFENCE_TEST_GUEST-}" ] || skip "runs in the guest: use scripts/test-guest"; }

@test "systemd is the first process, and no unit has failed" {
  assert_equal "$(</proc/1/comm)" systemd
  run systemctl is-system-running
  assert_output running
}

@test "the cgroup hierarchy is purely of the version asked for" {
  run findmnt --noheadings --output FSTYPE --types cgroup,cgroup2
  if [ "$GPUFENCE_TEST_GUEST" = v2 ]; then
    assert_output cgroup2
  else
    assert_lacks cgroup2
    [ -e /sys/fs/cgroup/devices/devices.deny ]
  fi
}

@test "there is no network but loopback, and the checkout is read-only" {
  assert_equal "$(ls /sys/class/net)" lo
  run ! touch "$SOURCE/written-by-the-guest"
  assert_has "Read-only file system"
}

@test "three cards have render nodes, and Mesa's EGL initialises each" {
  assert_equal "$(echo /dev/dri/render*)" "/dev/dri/renderD128 /dev/dri/renderD129 /dev/dri/renderD130"
  run "$BATS_TEST_DIRNAME/egl-cards"
  assert_status 0
  assert_output "$(printf '%s\n' /dev/dri/render*)"
}
