#!/usr/bin/env bats
# Our .deb under systemd, from installation to removal. The tests are one story, in order.
load ../e2e/lib/common
load lib/users
load lib/package

setup_file() {
  begin_package_tests
  dpkg --install "$DEB"
}

teardown_file() { end_package_tests; }

teardown() { [ -n "${BATS_TEST_COMPLETED-}" ] || journalctl --quiet --no-pager -n 30; }

fences_hold() { assert_equal "$(look root unit login)" "$FENCE 128"$'\n'"$FENCE 129"$'\n'"$FENCE 130"; }

@test "installing enables and enforces nothing" {
  run systemctl show --value -p ActiveState -p UnitFileState gpufence.socket
  assert_output $'inactive\ndisabled'
  assert_equal "$(as user5 sh "$JOBS/job")" "$ALL"
  run as user5 gpufence run --fence cgroup -G 0 true
  assert_status 125
  assert_has "not running"
}

@test "the installed program passes the tests with Mesa" {
  run env -i PATH="$PATH" GPUFENCE_TEST_GUEST="$GPUFENCE_TEST_GUEST" GPUFENCE_TEST_BUILD=/usr \
    bats "$BATS_TEST_DIRNAME/mesa.bats"
  assert_status 0
  assert_lacks '# skip'
}

@test "after setup, the sandboxed service fences a user's job, in a system unit and in a login session" {
  gpufence setup service | sh
  systemctl is-enabled gpufence.socket
  systemctl is-enabled gpufence.service
  systemctl start systemd-logind
  start_job root 0
  start_job unit 1 --uid user5
  start_job login 2 --uid user5 -p PAMName=login
  fences_hold
  grep -q 'session-.*scope' "/proc/$(systemctl show --value -p MainPID story-login)/cgroup"
  assert_equal "$(grep -l '"kind": *"lease"' /run/gpufence/holds/* | wc -l)" 3
  # CAP_DAC_OVERRIDE, CAP_KILL, CAP_SETGID, CAP_SETUID, CAP_NET_ADMIN, CAP_SYS_PTRACE and CAP_SYS_ADMIN
  grep -x 'CapEff:.0*2810e2' "/proc/$(service_pid)/status"
}

@test "restarting the service, daemon-reload and daemon-reexec lift no fence" {
  systemctl restart gpufence.service
  systemctl daemon-reload
  fences_hold
  systemctl daemon-reexec
  fences_hold
}

@test "an upgrade restarts the service, and keeps fences and leases" {
  local before
  before=$(service_pid)
  dpkg --install "$DEB"
  [ "$(service_pid)" != "$before" ]
  fences_hold
  run as user5 gpufence run --wait 0 -G 1 true
  assert_status 75
  assert_equal "$(as user5 gpufence run --fence cgroup -G none sh "$JOBS/job")" "$FENCE"
}

@test "removal stops the service and leaves running jobs fenced" {
  dpkg --purge gpufence
  run systemctl is-active gpufence.socket gpufence.service
  assert_output $'inactive\ninactive'
  assert_equal "$(find /etc/systemd -name 'gpufence*')" ""
  fences_hold
}

# The limit that docs/guides/install.md states.
@test "when another unit starts to use the devices controller, only v1 without Delegate= loses its fence" {
  dpkg --install "$DEB"
  start_job plain none --slice late.slice
  start_job delegated none --slice later.slice -p Delegate=yes
  assert_equal "$(look plain delegated)" "$FENCE"$'\n'"$FENCE"
  systemd-run --quiet --unit story-policy1 --slice late.slice -p DevicePolicy=closed sleep infinity
  systemd-run --quiet --unit story-policy2 --slice later.slice -p DevicePolicy=closed sleep infinity
  systemctl daemon-reload
  assert_equal "$(look delegated)" "$FENCE"
  assert_equal "$(look plain)" "$FENCE$([ "$FENCE" = cgroup2 ] || echo " $ALL")"
}
