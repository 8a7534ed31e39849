#!/usr/bin/env bats
# What an administrator of many nodes asks of each: --expect, the metrics and dcgm-exporter's job mapping.
# shellcheck disable=SC2016,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/doctor
load lib/service
load lib/slurm
load lib/slurm-modules

teardown() { stop_node; }

# expect LIST STATUS TEXT
expect() {
  try gpufence doctor --node --expect "$1"
  assert_status "$2" && assert_has "$3"
}

# metric NAME: its value.
metric() { gpufence status --prometheus | grep -F "gpufence_$1 " | sed '/^#/d; s/.* //'; }

service_and_guard() {
  expect Enforce 0 "in force: enforce"
  expect enforce,gaurd 2 "--expect does not know 'gaurd'"
  expect "" 2 "--expect does not know ''"
  try gpufence doctor --expect enforce
  assert_status 2
  expect service,htcondor,guard 1 "service is expected, but is not in force"
  assert_has "htcondor is expected"
  assert_equal "$(gpufence doctor --node --json --expect service | jq -r '.findings[0].fix')" "see 'gpufence setup service'"
  assert_has "guard is expected"
  assert_equal "$(metric 'guard_in_force{guard="held"}')" 0

  start_service
  await expect "enforce, service, guard" 0 "in force: enforce service guard" 2>/dev/null
  assert_equal "$(metric 'guard_in_force{guard="held"}')" 1
  cp /run/gpufence/guard.json notice
  echo 'guard = "off"' >/etc/gpufence/config.toml
  expect guard 1 'guard is "off"'
  stop_service
  start_service
  await test ! -e /run/gpufence/guard.json
  stop_service
  rm /etc/gpufence/config.toml
  cp notice /run/gpufence/guard.json
  expect guard 1 "something has detached its program"

  echo 'mode = on' >/etc/gpufence/config.toml
  expect enforce 1 "[not-in-force]"
  assert_equal "$(metric settings_valid)" 0
}
@test "--expect passes only while the service answers and the guard is in the kernel" {
  start_node --cgroup v2 && run_story service_and_guard
}

under_slurm() {
  expect enforce,slurm 0 "in force: enforce slurm"
  assert_equal "$(metric 'adapter_in_force{adapter="slurm"}') $(metric 'adapter_in_force{adapter="pbs"}')" "1 0"

  local mode
  for mode in report off; do
    set_config "mode = \"$mode\""
    expect enforce 1 "the mode is \"$mode\""
    assert_equal "$(metric "mode{mode=\"$mode\"}") $(metric 'mode{mode="enforce"}')" "1 0"
    try as user1 srun --gres=gpu:1 gpufence doctor
    assert_has "[not-enforced]"
    assert_has "mode is \"$mode\""
    assert_lacks "gpufence setup"
    assert_equal "$(printed_fix not-enforced administrator)" 'mode = "enforce"'
  done
  expect slurm 1 'the mode is "off"'

  set_config 'mode = "enforce"'
  assert_equal "$(metric 'refusals_total{mode="enforce"}')" 0
  # Slurm's list of GPUs no longer fits the node.
  local gres=${SLURM_CONF:-/etc/slurm/slurm.conf}
  gres=${gres%/*}/gres.conf
  echo 'Name=gpu File=/dev/nvidia[90-97]' >"$gres"
  try as user1 srun --gres=gpu:1 true
  assert_status 125
  (($(metric 'refusals_total{mode="enforce"}') > 0))
  assert_equal "$(metric 'refusals_total{mode="report"}')" 0
  set_config 'mode = "report"'
  as user1 srun --gres=gpu:1 true
  (($(metric 'refusals_total{mode="report"}') > 0))
  gpufence status --prometheus | promtool check metrics

  sed -i /spank_gpufence/d "${gres%/*}/plugstack.conf"
  expect slurm 1 "no line of Slurm's plugstack.conf"
  assert_equal "$(metric 'adapter_in_force{adapter="slurm"}')" 0
}
@test "under Slurm, doctor and the metrics show the mode, a deleted line and refused jobs" {
  need promtool
  start_fenced_slurm && run_story under_slurm
}

# mapping_is TEXT: each file, as NAME:JOB, with spaces between.
mapping_is() { [ "$(cd /run/gpufence-dcgm && grep -rs '' . | cut -c3- | sort | paste -sd ' ')" = "$1" ]; }

# The node has no systemd, so the unit's command is started by hand.
start_mapper() {
  gpufence setup dcgm | sh -n
  sh -c "exec $(gpufence setup dcgm | sed -n 's/^ExecStart=//p')" </dev/null >mapper.log 2>&1 &
  await gpufence setup dcgm --check >/dev/null
}

job_mapping() {
  local first second
  start_mapper
  first=$(hold_job user1 --gres=gpu:2)
  # Slurm counts by file name, and DCGM in PCI order: /dev/nvidia0 is the third GPU.
  await mapping_is "2:$first 3:$first"
  second=$(hold_job user2 --gres=gpu:1)
  await mapping_is "0:$second 2:$first 3:$first"
  scancel "$first"
  await mapping_is "0:$second"
  assert_equal "$(ls -A /run/gpufence-dcgm)" 0
}
@test "dcgm-exporter's job mapping follows Slurm's jobs" { start_fenced_slurm --constrain && run_story job_mapping; }

mig_mapping() {
  local hold
  start_service
  start_mapper
  as user1 gpufence run -G "$(gpufence list --json | jq -r '[.gpus[].mig[]][1].id')" sleep infinity >/dev/null 2>&1 &
  await compgen -G '/run/gpufence-dcgm/*' >/dev/null
  hold=$(jq -r '"\(.gpus[0] | split("/")[1]):\(.id)"' /run/gpufence/holds/lease*)
  mapping_is "$(gpufence list --json | jq '[.gpus[] | select(.mig != [])][0].index').$hold"
}
@test "a lease of a MIG instance is mapped by its GPU instance" { start_node --node mig && run_story mig_mapping; }
