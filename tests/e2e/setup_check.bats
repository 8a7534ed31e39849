#!/usr/bin/env bats
# setup NAME --check. The schedulers are only configured here; their own suites run them.
# shellcheck disable=SC2016,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/service

setup() { start_node; }
teardown() { stop_node; }

# check NAME STATUS TEXT [USER]
check() {
  try as "${4:-root}" env -i "$BUILD/bin/gpufence" setup "$1" --check
  assert_status "$2" && assert_has "$3"
}

bare_node() {
  local name names
  names=$(gpufence setup 2>&1 | sed -n 's/.*one of: //p' | tr -d ,) || true
  [[ $names == *service* ]]
  for name in $names; do check "$name" 1 "$name is not set up: "; done
  check nonsense 2 "setup takes one of"
}
@test "nothing is set up on a bare node" { run_story bare_node; }

slurm_and_ssh() {
  mkdir -p /etc/slurm /etc/pam.d
  echo ClusterName=lab >/etc/slurm/slurm.conf
  check slurm 1 "no line of Slurm's plugstack.conf"
  gpufence setup slurm >lines
  cp lines /etc/slurm/plugstack.conf
  check slurm 0 "slurm is set up"
  check ssh 1 "no session line"
  sed -i 's/^optional/#&/' /etc/slurm/plugstack.conf
  check slurm 1 "no line"
  echo 'optional /opt/gone/spank_gpufence.so' >/etc/slurm/plugstack.conf
  check slurm 1 "build-slurm-plugin"

  gpufence setup ssh >>/etc/pam.d/sshd
  check ssh 0 "ssh is set up"
  echo 'session optional pam_systemd.so' >>/etc/pam.d/sshd
  check ssh 1 "pam_systemd comes after"
}
@test "Slurm's plugin and the PAM module count only while they would work" {
  need slurmd "$BUILD/lib/gpufence/spank_gpufence.so" "$BUILD/lib/gpufence/pam_gpufence.so"
  run_story slurm_and_ssh
}

condor_and_service() {
  mkdir -p /etc/condor
  gpufence setup condor >lines
  mv lines /etc/condor/condor_config
  check condor 1 "needs the service"
  start_service
  check service 0 "service is set up" user1
  check condor 0 "condor is set up"
  stop_service KILL
  check service 1 "not running"
}
@test "HTCondor's wrapper counts only with the service, and a dead service's socket does not count" {
  run_story condor_and_service
}

pbs_hook() {
  local hooks=$LAB/pbs/mom_priv/hooks
  mkdir -p "$hooks"
  chmod 750 "$LAB/pbs/mom_priv"
  echo "PBS_HOME=$LAB/pbs" >/etc/pbs.conf
  echo "HELPER = \"$BUILD/libexec/gpufence/pbs-helper\"" >"$hooks/gpufence.PY"
  echo event=execjob_launch,execjob_attach,execjob_end,execjob_abort,exechost_startup >"$hooks/gpufence.HK"
  check pbs 0 "pbs is set up"
  check pbs 2 "cannot tell whether pbs is set up" user1
  echo enabled=false >>"$hooks/gpufence.HK"
  check pbs 1 "the PBS hook is disabled"
}
@test "a PBS hook that is disabled does not count, and a user is told that only root can tell" { run_story pbs_hook; }
