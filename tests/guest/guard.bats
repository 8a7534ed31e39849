#!/usr/bin/env bats
# The guard on a whole machine, from our .deb under systemd. The tests are one story, in order: user5 holds the
# second card, and user6 wants it.
# shellcheck disable=SC2016 # quoted commands are for another shell
load ../e2e/lib/common
load lib/users
load lib/package
load lib/docker

setup_file() {
  begin_package_tests
  dpkg --install "$DEB"
  usermod --append --groups docker user5
  systemctl start ssh systemd-logind
  loginctl enable-linger user6
}

teardown_file() {
  [ -d "$JOBS" ] || return 0
  stop_docker
  loginctl disable-linger user6
  rm -f /etc/cron.d/cards
  systemctl stop ssh cron
  end_package_tests
}

teardown() { [ -n "${BATS_TEST_COMPLETED-}" ] || journalctl --quiet --no-pager -n 30; }

only_on_v2() { [ "$GPUFENCE_TEST_GUEST" = v2 ] || skip "needs cgroup v2"; }
by_ssh() { login user6 "sh $JOBS/job"; }
by_user_manager() { as user6 XDG_RUNTIME_DIR="/run/user/$(id -u user6)" systemd-run --user --quiet --wait --pipe sh "$JOBS/job"; }
order_from_cron() {
  rm -f /home/user6/seen /run/crond.reboot
  echo "@reboot user6 sh $JOBS/job >new && mv new seen" >/etc/cron.d/cards
}
seen_by_cron() { await test -e /home/user6/seen && cat /home/user6/seen; }
by_cron() { order_from_cron && systemctl restart cron && seen_by_cron; }
every_way() { echo "$(cards_of user6), $(by_ssh), $(by_cron), $(by_user_manager)"; }
guard_holds() { assert_equal "$(cards_of user6), $(cards_of user5), $(look holder)" "128 130, $ALL, $FENCE 129"; }

# Root's container may make any node, so these are refused by the guard alone.
by_docker() { "${DOCKER[@]}" --privileged small cards; }
use_parent_from_setup() { start_docker "${1:+$1, }$(gpufence setup docker | grep -v '^#')"; }
is_free() { sleep 0.5 && as user6 gpufence run -G "$1" --wait 0 true 2>/dev/null; }

@test "a shell, ssh, cron and systemd-run --user open a held card without the guard, and not with it" {
  configure 'guard = "off"'
  gpufence setup service | sh
  start_job holder 1 --uid user5
  assert_equal "$(look holder)" "$FENCE 129"
  await by_user_manager
  assert_equal "$(every_way)" "$ALL, $ALL, $ALL, $ALL"
  configure
  await has_cards user6 "128 130"
  assert_equal "$(every_way)" "128 130, 128 130, 128 130, 128 130"
  guard_holds
}

@test "it outlasts kill -9, after which systemd restarts the service, and daemon-reload and daemon-reexec" {
  local before
  before=$(service_pid)
  kill -9 "$before"
  guard_holds
  await systemctl --quiet is-active gpufence.service
  [ "$(service_pid)" != "$before" ]
  systemctl daemon-reload
  guard_holds
  systemctl daemon-reexec
  guard_holds
}

@test "a plain docker run is kept out once the daemon is as setup docker says" {
  only_on_v2
  start_docker
  assert_equal "$(by_docker)" "$ALL"
  run -1 gpufence setup docker --check
  use_parent_from_setup
  gpufence setup docker --check
  systemctl daemon-reload
  assert_equal "$(by_docker)" "128 130"
}

# The image's root has the card, and the lease lasts though the watcher is killed.
leased_container() {
  as user5 gpufence container -G 2 "${DOCKER[@]}" --memory 64m --detach --name leased small sleep 606 3>&-
  kill -9 "$(pgrep --uid user5 -x gpufence-watch)"
  assert_equal "$(/usr/bin/docker exec leased cards)" 130
  assert_equal "$(by_docker)" 128
  run -75 as user6 gpufence run -G 2 --wait 2s true
  /usr/bin/docker kill leased
  await is_free 2
}

@test "gpufence container gets its card, and its lease lasts as long as the container: systemd's cgroup driver" {
  only_on_v2
  leased_container
  # systemd still has the slice, whose cgroup went with the lease.
  assert_equal "$(as user5 gpufence container -G 2 "${DOCKER[@]}" --memory 64m small cards)" 130
}

@test "the same with Docker's cgroupfs driver" {
  only_on_v2
  local driver='"exec-opts": ["native.cgroupdriver=cgroupfs"]'
  echo "{$driver}" >/etc/docker/daemon.json
  use_parent_from_setup "$driver"
  assert_equal "$(/usr/bin/docker info --format '{{.CgroupDriver}}')" cgroupfs
  leased_container
}

@test "a Podman container with a cgroup of its own gets its card, whatever its user" {
  only_on_v2
  local card=(--network none --user 2000 --group-add "$(stat -c %g /dev/dri/renderD130)")
  podman import --quiet "$BATS_FILE_TMPDIR/root.tar" small
  assert_equal "$(podman run --rm "${card[@]}" --device /dev/dri small cards)" "128 130"
  assert_equal "$(gpufence container -G 2 podman run --rm "${card[@]}" --pids-limit 100 small cards)" 130
}

@test "with cgroup v1 alone, setup docker says why it cannot help, and a container runs as the holder" {
  [ "$GPUFENCE_TEST_GUEST" = v1 ] || skip "needs cgroup v1"
  run -2 gpufence setup docker
  assert_has "cgroup v2 is not mounted"
  start_docker
  assert_equal "$(as user5 gpufence container -G 2 "${DOCKER[@]}" small sh -c 'echo $(cards) $(busybox id -u)')" \
    "130 $(id -u user5)"
}

@test "a login at the seat has the display's card from its first moment" {
  configure 'guard = "all"'
  await has_cards user6 ""
  # The service's own look would soon do it too.
  kill -STOP "$(service_pid)"
  run systemd-run --quiet --wait --uid user6 -p PAMName=login -p TTYPath=/dev/tty2 -p StandardInput=tty \
    -E XDG_SEAT=seat0 -E XDG_VTNR=2 sh -c "sh $JOBS/job >$JOBS/seat"
  kill -CONT "$(service_pid)"
  output=$(<"$JOBS/seat")
  assert_has 128
  await has_cards user6 ""
}

# The guest cannot reboot, so these units are started together, as at boot.
@test "at boot the guard is in place before logins, cron and Docker" {
  local unit ready
  configure 'guard = "all"'
  systemctl stop gpufence.socket gpufence.service systemd-user-sessions cron docker.socket docker
  gpufence serve --lift-guard
  assert_equal "$(cards_of user6)" "$ALL"
  order_from_cron
  systemctl start multi-user.target systemd-user-sessions cron docker 3>&-
  assert_equal "$(seen_by_cron)" ""
  ready=$(systemctl show --value -p ActiveEnterTimestampMonotonic gpufence.service)
  for unit in systemd-user-sessions cron docker; do
    (($(systemctl show --value -p ExecMainStartTimestampMonotonic $unit) > ready))
  done
}

@test "an upgrade keeps the guard, and removal lifts it" {
  configure
  await has_cards user6 "128 130"
  dpkg --install "$DEB"
  guard_holds
  dpkg --remove gpufence
  assert_equal "$(cards_of user6), $(look holder)" "$ALL, $FENCE 129"
  assert_equal "$(by_docker)" "$ALL"
  assert_equal "$(by_ssh)" "$ALL"
}
