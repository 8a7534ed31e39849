#!/usr/bin/env bats
# doctor --node, as a health check runs it. The schedulers are only configured here; their own suites run them.
# shellcheck disable=SC2016,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/service

teardown() { stop_node; }

# check STATUS TEXT [USER]: with no variables, doctor --node gives that status and one line that has TEXT.
check() {
  try as "${3:-root}" env -i "$BUILD/bin/gpufence" doctor --node
  assert_status "$1" && assert_has "$2" && assert_equal "$(wc -l <<<"$output")" 1
}

plain_node() {
  local before
  before=$(find /sys/fs/cgroup/ /run/gpufence /dev /etc/gpufence)
  check 0 "ok: mode enforce, 8 GPUs, fence cgroup2"
  check 0 "ok: mode enforce, 8 GPUs, fence namespace" user1
  strace -f -qq -e trace=open,openat -o trace gpufence doctor --node
  assert_equal "$(grep -E '/dev/(nvidia|dri)|libnvidia' trace)" ""
  assert_equal "$(find /sys/fs/cgroup/ /run/gpufence /dev /etc/gpufence)" "$before"
  assert_equal "$(gpufence doctor --node --json | jq -c '[.schema, .node, .findings]')" '[1,"gpunode",[]]'

  echo 'mode = "on"' >/etc/gpufence/config.toml
  check 1 "[config-invalid]"
  assert_has "config.toml:1"
  echo 'mode = "report"' >/etc/gpufence/config.toml
  check 0 "mode report"
  mount -o remount,bind,ro /sys/fs/cgroup
  check 1 "[no-fence]"
  mount -o remount,bind,rw /sys/fs/cgroup
  echo 'Model: ?' | tee /proc/driver/nvidia/gpus/0000:07:00.0/information
  check 1 "[gpu-unreadable]"
  try gpufence doctor --node --pid 1
  assert_status 2
}
@test "one line on the settings, the GPUs and the fence, with nothing opened or left behind" {
  need strace jq
  start_node --cgroup v2 && run_story plain_node
}

slurm_plugin() {
  mkdir -p /etc/slurm installed/lib installed/libexec installed/share
  for folder in lib libexec share; do cp -r "$BUILD/$folder/gpufence" "installed/$folder"; done
  local plugin=$PWD/installed/lib/gpufence/spank_gpufence.so
  printf '%s\n' ClusterName=lab PlugStackConfig=/etc/slurm/other.conf >/etc/slurm/slurm.conf
  echo "optional $plugin" >/etc/slurm/other.conf
  check 0 "Slurm plugin for $(slurmd -V | grep -o '[0-9]*\.[0-9]*' | head -1)"

  PATH=/usr/bin:/bin cc -shared -o "$plugin" -x c - <<<'const unsigned plugin_version = 0x140b09;'
  check 1 "the plugin was built for Slurm 20.11"
  local fix
  fix=$(gpufence doctor --node --json | jq -r '.findings[0].fix' | sed 's/as root, run \(.*\) and restart.*/\1/') || true
  PATH=/usr/sbin:/usr/bin:/bin sh -c "$fix"
  check 0 "Slurm plugin for"

  echo ProctrackType=proctrack/linuxproc >>/etc/slurm/slurm.conf
  echo "required $plugin" >/etc/slurm/other.conf
  rm "${plugin%/*}/libgpufence_slurm.so"
  check 1 "libgpufence_slurm.so is missing [slurm-plugin]"
  assert_has "warning: the Slurm plugin is 'required'"
  grep -q :devices: /proc/self/cgroup || assert_has "cannot fence with proctrack/linuxproc"
}
@test "a Slurm plugin that was built for another release, until the printed command rebuilds it" {
  need slurmd jq cc /usr/include/slurm/spank.h
  start_node && run_story slurm_plugin
}

pam_module() {
  mkdir -p /etc/pam.d
  echo 'session optional pam_systemd.so' >/etc/pam.d/sshd
  gpufence setup ssh >>/etc/pam.d/sshd
  check 0 "PAM module"
  echo 'session optional pam_systemd.so' >>/etc/pam.d/sshd
  check 1 "pam_systemd comes after"
  echo 'session required /opt/gone/pam_gpufence.so' >/etc/pam.d/sshd
  check 1 "/opt/gone/pam_gpufence.so is missing [pam-module]"
}
@test "a PAM module that is missing, or that pam_systemd would undo" {
  need "$BUILD/lib/gpufence/pam_gpufence.so"
  start_node && run_story pam_module
}

condor_wrapper() {
  mkdir -p /etc/condor
  gpufence setup condor >lines
  mv lines /etc/condor/condor_config
  check 1 "HTCondor's wrapper needs the service"
  start_service
  check 0 "HTCondor wrapper"
  echo 'USER_JOB_WRAPPER = /opt/gone/libexec/gpufence/condor-wrapper' >>/etc/condor/condor_config
  check 1 "HTCondor's jobs cannot start: /opt/gone"
}
@test "an HTCondor wrapper without the service, or without its program" { start_node && run_story condor_wrapper; }

pbs_hook() {
  local hooks=$LAB/pbs/mom_priv/hooks
  mkdir -p "$hooks"
  chmod 750 "$LAB/pbs/mom_priv"
  echo "PBS_HOME=$LAB/pbs" >/etc/pbs.conf
  check 0 "ok: " && assert_lacks PBS
  sed "s|^HELPER = .*|HELPER = \"$BUILD/libexec/gpufence/pbs-helper\"|" "$BUILD/share/gpufence/pbs-hook.py" \
    >"$hooks/gpufence.PY"
  printf '%s\n' hook_name=gpufence order=110 \
    event=execjob_launch,execjob_attach,execjob_end,execjob_abort,exechost_startup >"$hooks/gpufence.HK"
  echo order=100 >"$hooks/pbs_cgroups.HK"
  check 0 "PBS hook"
  check 0 "not checked: the PBS hook" user1
  echo order=200 >"$hooks/pbs_cgroups.HK"
  check 1 "the stock cgroups hook runs after"
  sed -i s/,execjob_attach// "$hooks/gpufence.HK"
  sed -i 's|^HELPER = "|&/gone|' "$hooks/gpufence.PY"
  check 1 "does not run at execjob_attach"
  assert_has "the PBS hook cannot run /gone"
}
@test "a PBS hook with the wrong order, events or helper" { start_node && run_story pbs_hook; }
