#!/usr/bin/env bats
# Our .deb under systemd, from installation to removal. The tests are one story, in order.
# Run packaging/build first; GPUFENCE_TEST_PACKAGES names another folder of packages.
# shellcheck disable=SC2016 # quoted commands are for the job's shell
load ../e2e/lib/common

PATH=/usr/sbin:/usr/bin
JOBS=/run/package-test
ALL="128 129 130"

setup_file() {
  [ -n "${GPUFENCE_TEST_GUEST-}" ] || skip "runs in the guest: use scripts/test-guest"
  DEB=$(compgen -G "${GPUFENCE_TEST_PACKAGES:-$SOURCE/build-packages/out}/gpufence_*.deb" | sort -V | tail -n 1)
  [ -n "$DEB" ] || skip "there is no package: run packaging/build deb"
  export DEB FENCE=cgroup${GPUFENCE_TEST_GUEST#v}
  mkdir -m 777 "$JOBS"
  cat >"$JOBS/job" <<'END'
# Prints which render nodes it can open; with a name, does so each time that it is asked.
cards() {
  open=
  for n in 128 129 130; do ! true 2>/dev/null </dev/dri/renderD$n || open="$open $n"; done
  echo ${GPUFENCE_FENCE-} $open
}
[ $# = 1 ] || { cards; exit; }
while read -r _ <"$1.ask"; do cards >"$1.answer"; done
END
  useradd --groups video,render user5
  # The image was built with this, which tells packages to leave services alone. A real node has none.
  mv /usr/sbin/policy-rc.d "$JOBS"
  dpkg --install "$DEB"
}

teardown_file() {
  [ -d "$JOBS" ] || return 0
  systemctl stop 'story-*' "user-$(id -u user5).slice"
  dpkg --purge gpufence
  userdel --force user5
  systemctl reset-failed
  mv "$JOBS/policy-rc.d" /usr/sbin
  rm -rf "$JOBS"
}

teardown() { [ -n "${BATS_TEST_COMPLETED-}" ] || journalctl --quiet --no-pager -n 30; }

as_user() { setpriv --reuid user5 --regid user5 --init-groups env --chdir=/ "$@"; }

# start_job NAME GPU OPTIONS_OF_SYSTEMD-RUN...
start_job() {
  mkfifo -m 666 "$JOBS/$1".{ask,answer}
  systemd-run --quiet --unit "story-$1" "${@:3}" gpufence run -G "$2" sh "$JOBS/job" "$JOBS/$1"
}

look() { timeout "$AWAIT_SECONDS" sh -c 'for job; do echo >"$0/$job.ask"; cat "$0/$job.answer"; done' "$JOBS" "$@"; }
fences_hold() { assert_equal "$(look root unit login)" "$FENCE 128"$'\n'"$FENCE 129"$'\n'"$FENCE 130"; }
service_pid() { systemctl show --value -p MainPID gpufence.service; }

@test "installing enables and enforces nothing" {
  run systemctl show --value -p ActiveState -p UnitFileState gpufence.socket
  assert_output $'inactive\ndisabled'
  assert_equal "$(as_user sh "$JOBS/job")" "$ALL"
  run as_user gpufence run --fence cgroup -G 0 true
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
  systemctl start systemd-logind
  start_job root 0
  start_job unit 1 --uid user5
  start_job login 2 --uid user5 -p PAMName=login
  fences_hold
  grep -q 'session-.*scope' "/proc/$(systemctl show --value -p MainPID story-login)/cgroup"
  assert_equal "$(grep -l '"kind": *"run"' /run/gpufence/holds/* | wc -l)" 2
  # CAP_DAC_OVERRIDE, CAP_NET_ADMIN, CAP_SYS_PTRACE and CAP_SYS_ADMIN
  grep -x 'CapEff:.0*281002' "/proc/$(service_pid)/status"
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
  run as_user gpufence run --wait 0 -G 1 true
  assert_status 75
  assert_equal "$(as_user gpufence run --fence cgroup -G none sh "$JOBS/job")" "$FENCE"
}

@test "removal stops the service and leaves running jobs fenced" {
  dpkg --purge gpufence
  run systemctl is-active gpufence.socket gpufence.service
  assert_output $'inactive\ninactive'
  assert_equal "$(find /etc/systemd -name 'gpufence*')" ""
  fences_hold
}

# The limit that docs/install.md states.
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
