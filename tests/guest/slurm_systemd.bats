#!/usr/bin/env bats
# The plugin and the PAM module on the guest itself: Debian's own units and PAM files, pam_systemd, and real cards.
# shellcheck disable=SC2016,SC2154 # commands in quotes are for the job's shell; `try` sets output
load ../e2e/lib/common
load ../e2e/lib/node
load ../e2e/lib/slurm
load ../e2e/lib/slurm-modules
load ../e2e/lib/doctor

export PREFIX=/opt/gpufence
CHANGED=(/etc/slurm /etc/pam.d/sshd /etc/ssh/ssh_config /etc/hosts)

as_user() { runuser --user user5 -- env --chdir=/home/user5 "$@"; }
login() { as_user ssh -n -o StrictHostKeyChecking=no -o LogLevel=error localhost "$1"; }
is_idle() { [ "$(sinfo -h -o %t)" = idle ]; }

setup_file() {
  [ "${GPUFENCE_TEST_GUEST-}" = v2 ] || skip "runs in the guest: use scripts/test-guest"
  need "$BUILD/lib/gpufence/spank_gpufence.so" "$BUILD/lib/gpufence/pam_gpufence.so"
  tar -cPf "$BATS_FILE_TMPDIR/before.tar" "${CHANGED[@]}"
  install_gpufence
  install -m 755 "$BUILD/bin/gpufence-probe" "$PREFIX/bin"
  useradd --groups video,render --create-home --password '*' user5
  as_user sh -c 'mkdir -m 700 .ssh && ssh-keygen -q -t ed25519 -N "" -f .ssh/id_ed25519 && cp .ssh/*.pub .ssh/authorized_keys'
  # getaddrinfo(AI_ADDRCONFIG) ignores 127.0.0.1 when it asks whether IPv4 is configured.
  ip addr replace 127.0.1.1/8 dev lo
  echo "127.0.1.1 $HOSTNAME" >>/etc/hosts
  printf '%s\n' ClusterName=guest "SlurmctldHost=$HOSTNAME" SlurmUser=slurm StateSaveLocation=/var/lib/slurm/slurmctld \
    SlurmdSpoolDir=/var/lib/slurm/slurmd MailProg=/bin/true MpiDefault=none ProctrackType=proctrack/cgroup \
    TaskPlugin=task/cgroup JobAcctGatherType=jobacct_gather/cgroup SelectType=select/cons_tres \
    SelectTypeParameters=CR_CPU SlurmdParameters=config_overrides PrologFlags=Contain MessageTimeout=60 GresTypes=gpu \
    "NodeName=$HOSTNAME CPUs=4 Gres=gpu:3" 'PartitionName=main Nodes=ALL Default=YES' >/etc/slurm/slurm.conf
  echo 'Name=gpu File=/dev/dri/renderD[128-130]' >/etc/slurm/gres.conf
  "$PREFIX/bin/gpufence" setup slurm >/etc/slurm/plugstack.conf
  chown -R munge: /etc/munge /var/{lib,log}/munge
  chown -R slurm: /var/lib/slurm
  systemctl start munge slurmctld slurmd ssh systemd-logind
  await is_idle
}

teardown_file() {
  [ -e "$BATS_FILE_TMPDIR/before.tar" ] || return 0
  cancel_jobs
  systemctl stop slurmd slurmctld munge ssh slurmstepd.scope "user-$(id -u user5).slice"
  systemctl reset-failed
  userdel --force --remove user5
  rm -rf /etc/slurm "$PREFIX" /run/gpufence/holds
  tar -xPf "$BATS_FILE_TMPDIR/before.tar"
}

teardown() { journalctl --quiet --no-pager -n 30 -t gpufence -t slurmd -t slurmstepd; }

CARDS="$PREFIX/bin/gpufence-probe /dev/dri/renderD*"
new_job() { as_user salloc --no-shell "$@" 2>&1 | sed -n 's/.*Granted job allocation //p' | grep .; }

@test "under Debian's units, EGL finds only the job's card, accounting works, and slurmd can be restarted" {
  local job
  job=$(new_job --gres=gpu:1)
  install -m 755 "$BATS_TEST_DIRNAME/egl-cards" "$PREFIX/bin"
  assert_equal "$(as_user "$PREFIX/bin/egl-cards")" "$(printf '%s\n' /dev/dri/render*)"
  as_user srun --jobid "$job" sh -c "$PREFIX/bin/egl-cards >egl; until [ -e go ]; do : >ready; sleep 1; done; $CARDS >after" 3>&- &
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
  assert_equal "$(login "$CARDS")" "dri/renderD128 dri/renderD129 dri/renderD130"

  set_up_ssh
  try login "$CARDS; $where"
  assert_has $'dri/renderD129\n/user.slice/'
  assert_lacks renderD128
  assert_healthy login "$PREFIX/bin/gpufence doctor"

  echo "account required $(slurm_adopt_module)" >>/etc/pam.d/sshd
  login "echo \$SLURM_JOB_ID >adopted; $CARDS >before; until [ -e ended ]; do sleep 1; done; $CARDS >later" 3>&- &
  await test -s /home/user5/before
  assert_equal "$(cat /home/user5/{adopted,before})" "$((job + 1))"$'\ndri/renderD129'
  systemctl daemon-reload
  cancel_jobs
  touch /home/user5/ended
  wait $!
  assert_equal "$(</home/user5/later)" ""
}
