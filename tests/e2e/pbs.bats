#!/usr/bin/env bats
# The PBS hook and its helper, under a stand-in for the MOM (pbs/). pbs_real.bats has the real OpenPBS.
# shellcheck disable=SC2016,SC2154 # jobs expand their own variables; `try` sets output
load lib/common
load lib/node
load lib/images
load lib/doctor
load lib/driver

setup() { need /usr/bin/python3; }
teardown() { stop_node; }

story() {
  start_node "${@:2}"
  run_story with_pbs_home "$1"
}

with_pbs_home() {
  mkdir -p "$LAB"/pbs/{aux,mom_priv/{jobs,hooks}}
  printf 'PBS_HOME=%s\n' /var/spool/pbs "$LAB/pbs" >/etc/pbs.conf
  "$1"
}

# Runs the lines that setup prints, with a qmgr that keeps the imported hook.
install_hook() {
  printf '%s\n' '#!/bin/sh' 'case $2 in "import hook gpufence "*" -") cat >$LAB/hook.py ;; esac' >"$LAB/bin/qmgr"
  chmod 755 "$LAB/bin/qmgr"
  gpufence setup pbs | sh -e
}

mom() { "$SOURCE/tests/e2e/pbs/mom" "$@"; }

# task NUMBER NGPUS COMMAND...: the job script, qsub -I, pbsdsh and pbs_tmrsh all start like this.
task() {
  touch "$LAB/pbs/mom_priv/jobs/$1.server.JB"
  mom execjob_launch "$1.server" user1 "(gpunode:ncpus=1:ngpus=$2)" "${@:3}"
}

# attached NUMBER NGPUS USER: what a shell of USER, and a child that it had before, can open after pbs_attach.
attached() {
  rm -f "$LAB"/tmp/{go,pid}
  as "$3" setsid -w sh -c '(until [ -e $1/go ]; do sleep 0.05; done; gpufence-probe) & echo $$ >$1/pid; wait; gpufence-probe' - "$LAB/tmp" &
  await test -s "$LAB/tmp/pid"
  mom execjob_attach "$1.server" user1 "(gpunode:ngpus=$2)" "$(<"$LAB/tmp/pid")" || true
  touch "$LAB/tmp/go"
  wait $!
}

finish() { mom "${2:-execjob_end}" "$1.server" user1 "(gpunode)"; }
held() { cat /dev/null /run/gpufence/holds/* 2>/dev/null | jq -r .job | paste -sd ' '; }

only_counted() {
  assert_equal "$(task 1 2 gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  try task 1 2 gpufence run true
  assert_has "PBS only counts GPUs"

  install_hook
  assert_equal "$(task 1 2 gpufence-probe)" "$(gpu_nodes 0 1)"
  assert_equal "$(task 2 1 gpufence-probe)" "$(gpu_nodes 2)"
  assert_equal "$(task 3 0 gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(LIST=a,b GPU_DEVICE_ORDINAL=7 task 1 2 sh -c 'echo $CUDA_VISIBLE_DEVICES $GPUFENCE_FENCE $LIST ${GPU_DEVICE_ORDINAL-unset}')" \
    "0,1 $FENCE a,b unset"
  assert_equal "$(task 2 1 gpufence job --json | jq -c '[.scheduler, .job_id, .gpus]')" "[\"pbs\",\"2.server\",[\"$(gpu_uuid 2)\"]]"
  assert_equal "$(attached 2 1 user1)" "$(gpu_nodes 2 && gpu_nodes 2)"
  assert_healthy task 1 2 gpufence doctor

  task 1 2 setsid -f sleep 4321 >/dev/null 2>&1
  await pgrep -f '^sleep 4321'
  finish 1
  assert_equal "$(pgrep -fc '^sleep 4321')" 0
  finish 3 execjob_abort
  assert_equal "$(task 4 3 gpufence-probe)" "$(gpu_nodes 0 1 3)"
  finish 2
  finish 4
  assert_equal "$(held)$(find /sys/fs/cgroup -name 'gpufence.pbs.*')" ""
}

@test "where PBS only counts GPUs, the hook chooses, fences and frees them: cgroup v2" { FENCE=cgroup2 story only_counted --cgroup v2; }
@test "where PBS only counts GPUs, the hook chooses, fences and frees them: cgroup v1" { FENCE=cgroup1 story only_counted --cgroup v1; }

lost_jobs() {
  install_hook
  task 1 4 true
  task 2 4 true
  try task 3 1 echo JOB RAN
  assert_status 75
  assert_has "where 0 of 8 are free; the others are held by: 1.server, 2.server"
  assert_lacks "JOB RAN"

  rm "$LAB/pbs/mom_priv/jobs/2.server.JB"
  assert_equal "$(task 3 1 gpufence-probe)" "$(gpu_nodes 4)"
  rm "$LAB/pbs/mom_priv/jobs/1.server.JB"
  mom exechost_startup
  assert_equal "$(held)" 3.server
}
@test "a job waits while its GPUs are held, and jobs that the MOM has lost are freed" { story lost_jobs; }

files_named_otherwise() {
  install_hook
  task 1 4 setsid -f sleep 4321 >/dev/null 2>&1
  await pgrep -f '^sleep 4321'
  mv "$LAB"/pbs/mom_priv/jobs/{1.server,1.serv}.JB
  mom exechost_startup
  assert_equal "$(task 2 1 gpufence-probe)" "$(gpu_nodes 4)"
  assert_equal "$(pgrep -fc '^sleep 4321') $(held)" "1 1.server 2.server"

  kill "$(pgrep -f '^sleep 4321')"
  await is_freed_at_startup
}
is_freed_at_startup() { mom exechost_startup && [ "$(held)" = 2.server ]; }
@test "a job whose file is not found keeps its processes, and its GPUs until those end: cgroup v2" { story files_named_otherwise --cgroup v2; }
@test "a job whose file is not found keeps its processes, and its GPUs until those end: cgroup v1" { story files_named_otherwise --cgroup v1; }

# stock_hook NUMBER IDS: as the cgroups hook does at a job's start, with an allow-list that leaves the GPUs open.
stock_hook() {
  local cgroup=/sys/fs/cgroup/devices/pbs_jobs.service/jobid/$1.server rule
  mkdir -p "$cgroup"
  echo a >"$cgroup/devices.deny"
  for rule in 'c *:* rwm' 'b 7:0 rwm'; do echo "$rule" >"$cgroup/devices.allow"; done
  echo 0 >"$cgroup/cgroup.procs"
  [ -z "$2" ] || printf 'CUDA_VISIBLE_DEVICES=%s\nCUDA_DEVICE_ORDER=PCI_BUS_ID' "$2" >"$LAB/pbs/aux/$1.server.env"
}

follows_the_stock_hook() {
  stock_hook 1 "$(gpu_uuid 6),$(gpu_uuid 3)"
  assert_equal "$(task 1 2 gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  assert_equal "$(task 1 2 gpufence run gpufence-probe)" "$(gpu_nodes 3 6)"
  assert_equal "$(task 1 2 sh -c 'eval "$(gpufence env)"; echo $CUDA_VISIBLE_DEVICES')" 6,3
  stock_hook 2 ""
  assert_equal "$(task 2 0 gpufence job --json | jq -c .gpus)" "[]"

  install_hook
  stock_hook 3 '"7"' # older hooks write the minor number
  assert_equal "$(task 3 1 gpufence-probe)" "$(gpu_nodes 5)"
  assert_equal "$(task 3 1 grep -o 'devices:.*' /proc/self/cgroup)" devices:/pbs_jobs.service/jobid/3.server
  assert_equal "$(gpufence-probe /dev/loop0 /dev/loop1)" loop0
  assert_healthy task 3 1 gpufence doctor
  finish 3
  assert_equal "$(held)" ""

  stock_hook 4 GPU-deadbeef
  try task 4 1 echo JOB RAN
  assert_has "aux/4.server.env: no GPU here matches 'GPU-deadbeef'"
  assert_lacks "JOB RAN"
}
@test "the stock hook's choice is followed, with no administrator and by the hook" { story follows_the_stock_hook --cgroup v1; }

seven_instances() {
  local probe='gpufence-probe /dev/nvidia-caps/*[0-9][0-9]' n
  assert_equal "$(task 1 1 sh -c "$probe" | wc -w)" 14
  install_hook
  chmod 666 /dev/loop0
  for n in {1..7}; do task "$n" 1 sh -c "$probe; gpufence-probe /dev/loop0" >"$LAB/tmp/job$n" & done
  wait
  assert_equal "$(awk 'FNR == 1 && NF == 2' "$LAB"/tmp/job? | sort -u | wc -l)" 7
  assert_equal "$(tail -qn 1 "$LAB"/tmp/job? | uniq -c | xargs)" "7 loop0"
  assert_equal "$(task 7 1 apptainer exec "$IMAGES/plain.sif" sh -c "$probe")" "$(head -n 1 "$LAB/tmp/job7")"
}
@test "seven jobs that start at once get one MIG instance each, and keep loop devices and SIF images" {
  start_node --node mig
  start_apptainer
  run_story with_pbs_home seven_instances
}

refusals_and_modes() {
  install_hook
  try attached 1 1 user2
  assert_has "rejected: gpufence: user1 has no process"
  assert_has "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  try mom execjob_launch 1.server user1 "(gpunode:ngpus=many)" true
  assert_has "'ngpus=many' in the job's exec_vnode is not a count"

  local mode
  for mode in off report; do
    echo "mode = \"$mode\"" >/etc/gpufence/config.toml
    assert_equal "$(task 1 1 gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
    assert_equal "$(task 2 9 echo ran)" ran
  done
  rm /etc/gpufence/config.toml
  sed -i 's|/pbs-helper|/absent|' "$LAB/hook.py"
  try task 1 1 true
  assert_status 75
  assert_has "install gpufence on this node"
}
@test "another user's process, a bad count and a missing helper are refused, and off and report refuse nothing" {
  story refusals_and_modes
}

users_own_cgroup() {
  install_hook
  local own=/sys/fs/cgroup/delegated/gpufence.pbs.1.server
  install -d -o user1 "${own%/*}" "$own"
  as user1 setsid -f sleep 4321 >/dev/null 2>&1
  await pgrep -f '^sleep 4321'
  pgrep -f '^sleep 4321' >"$own/cgroup.procs"
  mom execjob_attach 1.server user1 "(gpunode:ngpus=1)" "$(<"$own/cgroup.procs")"
  assert_equal "$(jq -r .cgroup /run/gpufence/holds/pbs-*) [$(<"$own/cgroup.procs")]" "/gpufence.pbs.1.server []"
}
@test "a user's own cgroup is not taken for the job's, whatever its name" { story users_own_cgroup --cgroup v2; }

no_gpus_here() {
  install_hook
  assert_equal "$(task 1 0 echo ran)$(held)" ran
  sed -i 's|/pbs-helper|/absent|' "$LAB/hook.py"
  assert_equal "$(task 2 0 echo ran)" ran
}
@test "a node without GPUs is left alone, and needs no gpufence" { story no_gpus_here --node none; }

before_the_driver() {
  unload_driver
  assert_equal "$(across_driver_load task 1 0)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  install_hook
  unload_driver
  assert_equal "$(across_driver_load task 2 0)" "$(gpu_nodes)"

  unload_driver
  sed -i 's|/pbs-helper|/absent|' "$LAB/hook.py"
  try task 3 0 true
  assert_has "install gpufence on this node"
}
@test "a job with no GPU that starts before the driver loads is fenced: cgroup v2" { story before_the_driver --cgroup v2; }
@test "a job with no GPU that starts before the driver loads is fenced: cgroup v1" { story before_the_driver --cgroup v1; }

advises() {
  sed -i 1d /etc/pbs.conf
  local config=$LAB/pbs/mom_priv/hooks/pbs_cgroups.CF
  echo '{"cgroup": {"devices": {"enabled": true, "allow": [["nvidia-uvm", "rwm"]]}}}' >"$config"
  try gpufence setup pbs
  assert_has "set hook gpufence order = 110"
  assert_has 'add "b 7:* rwm", ["loop-control", "rwm"] to "allow"'
  sed -i 's/\]\]/], "b 7:* rwm"]/' "$config"
  try gpufence setup pbs
  assert_has "needs no change"
}
@test "setup prints the change that lets loop devices through the stock hook" { story advises; }

@test "the hook is Python 3.6" {
  /usr/bin/python3 -c 'import ast, sys; ast.parse(sys.stdin.read(), feature_version=(3, 6))' <"$BUILD/share/gpufence/pbs-hook.py"
}
