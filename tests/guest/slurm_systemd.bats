#!/usr/bin/env bats
# The plugin and the PAM module on the guest itself: Debian's own units and PAM files, pam_systemd, and real cards.
# shellcheck disable=SC2016,SC2154 # commands in quotes are for the job's shell; `try` sets output
load ../e2e/lib/common
load ../e2e/lib/node
load ../e2e/lib/slurm
load ../e2e/lib/slurm-modules
load ../e2e/lib/doctor
load lib/users
load lib/slurm

export PREFIX=/opt/gpufence

setup_file() {
  [ "${GPUFENCE_TEST_GUEST-}" = v2 ] || skip "runs in the guest: use scripts/test-guest"
  need "$BUILD/lib/gpufence/spank_gpufence.so" "$BUILD/lib/gpufence/pam_gpufence.so"
  cp -a /etc/ssh/ssh_config "$BATS_FILE_TMPDIR"
  install_gpufence
  cp -a "$BATS_FILE_TMPDIR/ssh_config" /etc/ssh
  install -m 755 "$BUILD/bin/gpufence-probe" "$PREFIX/bin"
  add_user user5
  start_guest_slurm "$PREFIX/bin/gpufence"
}

teardown_file() {
  [ -e "$BATS_FILE_TMPDIR/ssh_config" ] || return 0
  stop_guest_slurm
  remove_user user5
  rm -rf "$PREFIX"
}

teardown() { journalctl --quiet --no-pager -n 30 -t gpufence -t slurmd -t slurmstepd; }

CARDS="$PREFIX/bin/gpufence-probe /dev/dri/renderD*"
new_job() { as user5 salloc --no-shell "$@" 2>&1 | sed -n 's/.*Granted job allocation //p' | grep .; }

@test "under Debian's units, EGL finds only the job's card, accounting works, and slurmd can be restarted" {
  local job
  job=$(new_job --gres=gpu:1)
  install -m 755 "$BATS_TEST_DIRNAME/egl-cards" "$PREFIX/bin"
  assert_equal "$(as user5 "$PREFIX/bin/egl-cards")" "$(printf '%s\n' /dev/dri/render*)"
  as user5 srun --jobid "$job" sh -c "$PREFIX/bin/egl-cards >egl; until [ -e go ]; do : >ready; sleep 1; done; $CARDS >after" 3>&- &
  await test -e /home/user5/ready
  assert_equal "$(</home/user5/egl)" /dev/dri/renderD128
  [[ $(sstat --noheader --parsable2 --format MaxRSS --jobs "$job.0") == [1-9]* ]]
  systemctl restart slurmd
  touch /home/user5/go
  wait $!
  assert_equal "$(</home/user5/after)" dri/renderD128
  cancel_jobs
  await no_cgroups_left
}

@test "with pam_systemd a login has its job's card, with pam_slurm_adopt or without, until the job ends" {
  local job where='cut -d: -f3 /proc/self/cgroup'
  job=$(new_job --gres=gpu:1)
  new_job --gres=gpu:1 >/dev/null
  scancel "$job"
  await test ! -e "/run/gpufence/holds/slurm-$job.json"
  assert_equal "$(login user5 "$CARDS")" "dri/renderD128 dri/renderD129 dri/renderD130"

  set_up_ssh
  try login user5 "$CARDS; $where"
  assert_has $'dri/renderD129\n/user.slice/'
  assert_lacks renderD128
  assert_healthy login user5 "$PREFIX/bin/gpufence doctor"

  echo "account required $(slurm_adopt_module)" >>/etc/pam.d/sshd
  login user5 "echo \$SLURM_JOB_ID >adopted; $CARDS >before; until [ -e ended ]; do sleep 1; done; $CARDS >later" 3>&- &
  await test -s /home/user5/before
  assert_equal "$(cat /home/user5/{adopted,before})" "$((job + 1))"$'\ndri/renderD129'
  systemctl daemon-reload
  cancel_jobs
  touch /home/user5/ended
  wait $!
  assert_equal "$(</home/user5/later)" ""
}
