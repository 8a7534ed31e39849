#!/usr/bin/env bats
# From the last release's .deb to this one's, under a Slurm job, a login and a lease. The tests are one story.
# docs/development/testing-guest.md says how to make the older package.
# shellcheck disable=SC2016 # quoted commands are for another shell
load ../e2e/lib/common
load lib/users
load lib/package
load lib/slurm
load lib/docker

setup_file() {
  local old
  old=$(newest_package "${GPUFENCE_TEST_LAST_RELEASE:-$SOURCE/build-packages/last-release}")
  [ -n "$old" ] || skip "there is no package of the last release"
  [ "${GPUFENCE_TEST_GUEST-}" = v2 ] || skip "runs in the guest with cgroup v2: use scripts/test-guest"
  begin_package_tests
  usermod --append --groups docker user6
  dpkg --install "$old"
  configure 'mode = "enforce"' '[ssh]' 'exempt_group = "user6"'
  gpufence setup service | sh
  start_job lease 2 --uid user6
  look lease
  /usr/libexec/gpufence/build-slurm-plugin
  start_guest_slurm gpufence
  gpufence setup ssh >>/etc/pam.d/sshd
}

teardown_file() {
  stop_guest_slurm
  end_package_tests
  [ -z "${GPUFENCE_TEST_GUEST-}" ] || rm -rf /usr/lib/gpufence
}

teardown() { [ -n "${BATS_TEST_COMPLETED-}" ] || journalctl --quiet --no-pager -n 40; }

none_is_harmed() { assert_equal "$(look task login lease)" $'cgroup2 128\ncgroup2 128\ncgroup2 130'; }
in_background() { "$@" </dev/null &>>"$JOBS/log" 3>&- & }

@test "under the last release, a job, a login and a lease run, and nothing is guarded" {
  make_pipes task
  make_pipes login
  in_background as user5 srun --gres=gpu:1 sh "$JOBS/job" "$JOBS/task"
  look task
  in_background login user5 "sh $JOBS/job $JOBS/login"
  none_is_harmed
  assert_equal "$(cards_of user6)" "$ALL"
  assert_equal "$(systemctl is-enabled gpufence.socket gpufence.service)" $'enabled\nstatic'
}

@test "the upgrade harms none of them, and ends with the service running and the job's card guarded" {
  systemctl stop gpufence.service
  dpkg --install "$DEB"
  assert_equal "$(systemctl show --value -p ActiveState -p UnitFileState -p Type gpufence.service)" $'notify\nactive\nenabled'
  none_is_harmed
  assert_equal "$(cards_of user6)" "129 130"
}

@test "the old records and settings are read" {
  run gpufence status
  assert_has user5
  assert_has user6
  run -75 gpufence run --wait 0 -G 2 true
  assert_equal "$(login user5 "sh $JOBS/job")" "cgroup2 128"
  assert_equal "$(as user5 srun --overlap --jobid "$(squeue -h -o %i)" sh "$JOBS/job")" "cgroup2 128"
  # The old settings exempt this login from being fenced to no card.
  assert_equal "$(login user6 "sh $JOBS/job")" "129 130"
  assert_equal "$(as user6 srun --gres=gpu:1 sh "$JOBS/job")" "cgroup2 129"
}

@test "gpufence container gets the job's card past the guard" {
  start_docker "$(gpufence setup docker | grep -v '^#')"
  run as user6 srun --gres=gpu:1 sh -c '"$@" --privileged small cards; gpufence container "$@" small cards' sh "${DOCKER[@]}"
  stop_docker
  assert_output $'130\n129'
}

@test "removal lifts the guard, and leaves them running" {
  dpkg --remove gpufence
  assert_equal "$(cards_of user6)" "$ALL"
  none_is_harmed
}
