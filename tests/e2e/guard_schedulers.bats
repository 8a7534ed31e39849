#!/usr/bin/env bats
# The guard follows the schedulers' jobs, and closes nothing to one that runs unfenced.
# Slurm and libcuda are real. HTCondor's daemons and the PBS MOM are stand-ins.
# shellcheck disable=SC2016,SC2154,SC2317 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service
load lib/guard
load lib/nvidia
load lib/slurm
load lib/slurm-modules

setup() { need jq; }
teardown() {
  print_slurm_logs
  stop_node
}

# start_job NAME USER OPTIONS OF srun...: a job that prints what libcuda lists each time `sees NAME` asks.
start_job() {
  mkfifo -m 666 "$1".{ask,answer}
  as "$2" srun --quiet "${@:3}" sh -c ': >$0.up; while read -r _ <$0.ask; do gpufence-cuda-probe >$0.answer; done' \
    "$TMPDIR/$1" &>"$1.log" &
  await test -e "$1.up"
}
shell_sees() { as "$1" gpufence-cuda-probe || true; }
guard_is() {
  configure "guard = \"$1\"" "mode = \"${2:-enforce}\""
  look_now
}
slurm_node() {
  need_nvidia
  need_slurm
  need "$BUILD/lib/gpufence/spank_gpufence.so"
  start_node --cgroup "${1:-$(slurm_cgroup)}"
  on_node install_gpufence
}
# As under systemd, where the unified hierarchy has a cgroup for each service.
start_slurm_as_a_service() {
  mkdir /sys/fs/cgroup/unified/slurmd.service
  echo 0 >/sys/fs/cgroup/unified/slurmd.service/cgroup.procs
  "$SOURCE/tests/e2e/lib/slurm-start" </dev/null
}

with_plugin() {
  start_service
  start_job a user1 --gres=gpu:2
  assert_equal "$(ask a)" "$(gpu_uuids 0 1)"
  assert_equal "$(shell_sees user2)" "$(gpu_uuids {2..7})"
  assert_equal "$(shell_sees user1)" "$(gpu_uuids {0..7})"
  guard_is all
  assert_equal "$(shell_sees user2)" "error 100"
  assert_equal "$(shell_sees user1)" "$(gpu_uuids 0 1)"
  assert_equal "$(ask a)" "$(gpu_uuids 0 1)"

  stop_service KILL
  start_job b user2 --gres=gpu:1
  assert_equal "$(ask b)" "$(gpu_uuids 2)"
  assert_equal "$(shell_sees user2)" "$(gpu_uuids 2)"
  cancel_jobs
  await opens user1 "$(gpu_nodes)"
  await opens user2 "$(gpu_nodes)"
}
@test "Slurm with the plugin: the guard follows jobs under held and all, also while the service is down" {
  slurm_node && start_slurm --spank "optional $PREFIX/lib/gpufence/spank_gpufence.so" && run_story with_plugin
}

# A job with the mask "1" computes on another GPU as soon as GPU 0 is closed to it.
from_before() {
  start_job first user2 --gres=gpu:1
  start_job old user1 --gres=gpu:1
  assert_equal "$(ask old)" "$(gpu_uuids 1)"
  scancel --user user2
  configure 'mode = "report"'
  set_up_gpufence
  start_service
  start_job filler user2 --gres=gpu:1
  start_job reported user3 --gres=gpu:1
  computes_on 7 "$(pgrep -u user3 -x sh)"
  look_now
  assert_equal "$(gpufence history --json | jq -c '[.records[] | select(.kind == "trespass") | [.user, .scheduler, .job]]')" \
    "[[\"user3\",\"slurm\",\"$(squeue -h -u user3 -o %i)\"]]"

  guard_is held
  start_job new user4 --gres=gpu:1
  local guard
  for guard in held all; do
    guard_is $guard
    assert_equal "$guard $(ask old) $(ask reported) $(ask new)" "$guard $(gpu_uuids 1 2 3)"
  done
  assert_equal "$(shell_sees user4)" "$(gpu_uuids 3)"
  scancel --user user1
  is_shut_out() { look_now && [ "$(shell_sees user1)" = "error 100" ]; }
  await is_shut_out
}
@test "Slurm jobs from before the plugin, and from report mode, keep their GPU" {
  slurm_node && start_slurm && run_story from_before
}

# OUTSIDE is what a shell sees under "all".
without_plugin() {
  start_service
  hold root a -G 7
  start_job first user2 --gres=gpu:1
  guard_is all
  assert_equal "$(as user1 srun --quiet --gres=gpu:2 gpufence-cuda-probe)" "$(gpu_uuids 1 2)"
  assert_equal "$(ask first)" "$(gpu_uuids 0)"
  assert_equal "$(shell_sees user3)" "$1"
  guard_is held
  assert_equal "$(as user1 srun --quiet --gres=gpu:7 gpufence-cuda-probe)" "$(gpu_uuids {1..7})"
  try gpufence status
  if [ "$1" = "error 100" ]; then assert_lacks "guard"; else assert_has "the guard closes nothing"; fi
}
@test "Slurm with no plugin, in a cgroup of its own: new jobs pass at once, and logins do not" {
  if [ "$(slurm_cgroup)" = v2 ]; then slurm_node && start_slurm; else slurm_node hybrid && on_node start_slurm_as_a_service 3>&- 4>&-; fi
  run_story without_plugin "error 100"
}
@test "Slurm with no plugin, in the root cgroup: the guard closes nothing, and status says why" {
  slurm_node v1 && start_slurm && run_story without_plugin "$(gpu_uuids {0..7})"
}

before_its_daemon() {
  configure 'guard = "all"'
  start_service
  await opens user1 "$(gpu_nodes)"
  as user2 sh -c 'cp /bin/sleep slurmd; exec ./slurmd 1000' &
  await grep -qx slurmd /proc/$!/comm
  install -D /dev/null /etc/slurm/slurm.conf
  look_now
  assert_opens user1 "$(gpu_nodes)"
  mkdir -p /run/systemd/units
  ln -s 0123 /run/systemd/units/invocation:slurmd.service
  look_now
  assert_opens user1 "$(all_but)"
}
@test "a scheduler with no adapter that is about to start lifts the guard, and a user's own slurmd does not" {
  start_node && run_story before_its_daemon
}

# condor_job STARTER'S-USER USER INDEX: runs until its starter, $!, is killed.
condor_job() {
  local job=("$BUILD/libexec/gpufence/condor-wrapper" sh -c ': >$TMPDIR/$0.up; exec sleep 1000' "$2")
  [ "$1" != root ] || job=(as "$2" "${job[@]}")
  _CONDOR_AssignedGPUs=$(gpu_uuid "$3") _CONDOR_JOB_AD=$SOURCE/tests/e2e/condor/job.ad \
    as "$1" setsid condor_starter -c '"$@"; :' - "${job[@]}" &
  await test -e "$2.up"
}
holders() { { gpufence status --json || true; } | jq -c '[.gpus[].holders[] | [.user, .scheduler, .job_id]]'; }
htcondor() {
  cp /bin/dash "$LAB/bin/condor_starter"
  cp /bin/sleep "$LAB/bin/condor_startd"
  gpufence setup condor >lines
  install -Dm 644 lines /etc/condor/condor_config
  condor_startd 1000 &
  start_service
  condor_job user2 user2 5
  look_now
  assert_opens user3 "$(all_but)"
  assert_equal "$(holders)" '[]'

  condor_job root user1 2
  local starter=$!
  look_now
  assert_opens user3 "$(all_but 2)"
  assert_opens user1 "$(all_but)"
  assert_equal "$(holders)" '[["user1","htcondor","1317.4"]]'
  guard_is all
  assert_opens user1 "$(gpu_nodes 2)"
  assert_opens user2 "$(gpu_nodes)"
  guard_is held
  stop_service KILL
  "$BUILD/libexec/gpufence/gpufence-monitor" routine
  assert_opens user3 "$(all_but 2)"
  kill -- -$starter
  start_service
  await opens user3 "$(all_but)"
}
@test "HTCondor: the guard follows a job of root's starter, and a caller that only claims a job closes nothing" {
  start_node && run_story htcondor
}

pbs() {
  local hooks=$LAB/pbs/mom_priv/hooks mom=$SOURCE/tests/e2e/pbs/mom
  mkdir -p "$LAB"/pbs/{aux,mom_priv/jobs} "$hooks"
  echo "PBS_HOME=$LAB/pbs" >/etc/pbs.conf
  printf '%s\n' '#!/bin/sh' 'case $2 in "import hook gpufence "*" -") cat >$LAB/hook.py ;; esac' >"$LAB/bin/qmgr"
  chmod 755 "$LAB/bin/qmgr"
  gpufence setup pbs | sh -e
  cp "$LAB/hook.py" "$hooks/gpufence.PY"
  echo event=execjob_launch,execjob_attach,execjob_end,execjob_abort,exechost_startup >"$hooks/gpufence.HK"
  cp /bin/sleep pbs_mom
  ./pbs_mom 1000 &
  touch "$LAB"/pbs/mom_priv/jobs/{1,2}.server.JB
  start_service
  assert_equal "$("$mom" execjob_launch 1.server user1 '(gpunode:ngpus=2)' gpufence-probe)" "$(gpu_nodes 0 1)"
  assert_opens user3 "$(all_but 0 1)"
  guard_is all
  stop_service KILL
  assert_equal "$("$mom" execjob_launch 2.server user2 '(gpunode:ngpus=1)' gpufence-probe)" "$(gpu_nodes 2)"
  assert_opens user2 "$(gpu_nodes 2)"
  assert_opens user3 "$(gpu_nodes)"
  "$mom" execjob_end 1.server user1 '(gpunode)'
  assert_opens user1 "$(gpu_nodes)"
}
@test "PBS: the guard follows jobs, also while the service is down" { need /usr/bin/python3 && start_node && run_story pbs; }
