#!/usr/bin/env bats
# Debian's real Grid Engine on one simulated node. The tests run in order: the first ones are without the adapter.
# shellcheck disable=SC2016,SC2030,SC2031 # the jobs' shells expand these, and the stories run on the node
load lib/common
load lib/node
load lib/nvidia
load lib/service
load lib/gridengine

needs() { need_root && need_gridengine && need_nvidia && need jq && need_cgroup v2; }
setup_file() { would_skip needs || { start_node && start_gridengine; }; }
setup() { needs; }
teardown_file() { stop_node; }

leave_no_trace() {
  delete_jobs
  await no_holds
  assert_no_error_state
  assert_equal "$(find /sys/fs/cgroup -name 'gpufence.gridengine.*')" ''
}
teardown() { [ -z "${NODE_PID-}" ] || run_story leave_no_trace; }

with_adapter() { gpufence setup gridengine --check >/dev/null 2>&1 || set_up_gpufence; }
history_of() { jq -c --arg id "$1" 'select(.kind == "gridengine" and .id == $id)' /var/lib/gpufence/history/*.jsonl; }
shepherd_of() { cat "/var/spool/gridengine/execd/gpunode/active_jobs/$1.1/pid"; }

unfenced() {
  local first second
  first=$(hold_job user1 -l gpu=2) second=$(hold_job user2 -l gpu=1)
  assert_equal "$(cuda_in user1 "$first")" "$(gpu_uuids {0..7})"
  assert_equal "$(cuda_in user2 "$second")" "$(gpu_uuids {0..7})"
  try gpufence setup gridengine --check
  assert_status 1
}
@test "without gpufence, two users' jobs both see every GPU" { run_story unfenced; }

no_administrator() {
  local first
  first=$(echo 'gpufence run sh -c "gpufence-cuda-probe; echo ready; exec sleep infinity"' | submit user1 -l gpu=2)
  await grep -qsx ready "$LAB/home/user1/out.$first"
  assert_equal "$(cuda_in user1 "$first")" "$(gpu_uuids 0 1)"
  try in_job user2 -l gpu=1 'gpufence run gpufence-cuda-probe; gpufence run -g 2 true; gpufence run -G 5,6 true; gpufence env'
  assert_has "$(gpu_uuid 2)"
  assert_lacks "$(gpu_uuid 3)"
  assert_equal "$(grep -c 'job [0-9]* was given 1 GPU, and this would take 2' <<<"$output")" 2
  assert_has 'nothing on this node says which GPUs Grid Engine job'
  assert_equal "$(in_job user2 gpufence run gpufence-probe)" "$(gpu_nodes)"
  try as user3 gpufence run true
  assert_has "Grid Engine hands out this node's GPUs"
}
@test "with no administrator, run leases as many GPUs as the job asked for" { run_story no_administrator; }

# with_variables VARIABLE... COMMAND...: as in a job of an edition that cannot be run here.
with_variables() { as user1 env JOB_ID=55 SGE_ROOT=/opt/sge SGE_TASK_ID=undefined "$@"; }

named_gpus() {
  for names in '5 2' 'gpu5 GPU2 gpu5' "$(gpu_uuids 5 2)" 'nvidia7 /dev/nvidia0'; do
    assert_equal "$(with_variables SGE_HGR_gpu="$names" gpufence run gpufence-probe)" "$(gpu_nodes 2 5)"
  done
  assert_equal "$(with_variables CUDA_VISIBLE_DEVICES=5 gpufence run gpufence-probe)" "$(gpu_nodes 5)"
  assert_equal "$(with_variables gpufence run gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(with_variables SGE_HGR_gpu=2.000000 gpufence run gpufence-probe)" "$(gpu_nodes 0 1)"

  # Inside a fence of the scheduler's own, a number is still the host index.
  local renumbered=(gpufence run -G '2,5' env -u GPUFENCE_SCOPE setpriv --reuid user1 env JOB_ID=55 SGE_TASK_ID=3 SGE_HGR_gpu=5)
  try "${renumbered[@]}" gpufence job
  assert_has 55.3
  assert_has "($(gpu_uuid 5 | cut -c-12))"
  try with_variables SGE_HGR_gpu=5 gpufence doctor
  assert_has 'Grid Engine job 55'

  for name in 8 left GPU-00000000; do
    try with_variables SGE_HGR_gpu="1 $name" gpufence run gpufence-probe
    assert_status 125
    assert_has "gave the job '$name', which names no GPU of this node"
  done
}
@test "a resource map or a site's mask names the job's GPUs, and a wrong name is refused" { run_story named_gpus; }

two_users() {
  with_adapter
  local first second
  first=$(hold_job user1 -l gpu=2) second=$(hold_job user2 -l g=1)
  assert_equal "$(cuda_in user1 "$first")" "$(gpu_uuids 0 1)"
  assert_equal "$(cuda_in user2 "$second")" "$(gpu_uuids 2)"
  try as user3 gpufence status
  assert_has "sge $first"
  assert_has "sge $second"
  assert_equal "$(as user2 gpufence run gpufence-probe)" "$(gpu_nodes 2)"
  delete_jobs
  await no_holds
  assert_equal "$(history_of "$first" | jq -c '[(.gpus | length), .ended_by]')" '[2,"exit"]'
}
@test "two users' jobs at once each see only their own GPUs, and show in status and the history" { run_story two_users; }

own_variables() {
  with_adapter
  local claims=SGE_HGR_gpu=3,CUDA_VISIBLE_DEVICES=3,GPUFENCE_SCOPE=x,JOB_ID=1,LD_PRELOAD=/no/such.so
  try in_job user1 -v "$claims" gpufence-probe
  assert_equal "$(grep -v LD_PRELOAD <<<"$output")" "$(gpu_nodes)"
  assert_equal "$(in_job user1 -l gpu=2 -v SGE_HGR_gpu=7,CUDA_VISIBLE_DEVICES=7 'gpufence-probe; echo $CUDA_VISIBLE_DEVICES')" \
    "$(gpu_nodes 0 1)"$'\n0,1'
}
@test "a job's own variables gain it nothing" { run_story own_variables; }

tasks_are_ready() { [ "$(grep -csx ready "$1")" = 3 ]; }
array_tasks() {
  with_adapter
  local job
  job=$(hold_job user1 -l gpu=2 -t 2-6:2)
  await tasks_are_ready "$LAB/home/user1/out.$job"
  assert_equal "$(cuda_in user1 "$job" | xargs -n 1 | sort)" "$(gpu_uuids {0..5} | xargs -n 1 | sort)"
  qdel "$job" -t 4 >/dev/null
  await test ! -e "/run/gpufence/holds/gridengine-$job.4.json"
  assert_equal "$(cd /run/gpufence/holds && echo gridengine-*)" "gridengine-$job.2.json gridengine-$job.6.json"
}
@test "each task of an array has GPUs of its own, and frees only those" { run_story array_tasks; }

# log_in USER LINE [OPTIONS]
log_in() { as "$1" /usr/bin/python3 "$SOURCE/tests/e2e/lib/type_at_prompt.py" "$2; exit" qrsh -now n "${@:3}"; }

logins_and_parallel_tasks() {
  with_adapter
  try log_in user1 '/usr/local/bin/gpufence-probe; /usr/local/bin/gpufence job' -l gpu=1
  assert_has "$(gpu_nodes 0)"$'\r'
  assert_has 'Grid Engine'
  local both='qrsh -inherit -nostdin gpunode gpufence-probe; sleep 0.5; gpufence-probe'
  assert_equal "$(in_job user1 -pe smp 3 -l gpu=1 "$both")" "$(gpu_nodes 0 1 2 && gpu_nodes 0 1 2)"
  assert_equal "$(in_job user1 -pe smp 3 -l gpus=1 "$both")" "$(gpu_nodes 0 && gpu_nodes 0)"
}
@test "a login and a parallel job's tasks are inside the job's fence" { run_story logins_and_parallel_tasks; }

every_ending() {
  with_adapter
  local job script='setsid sleep infinity >/dev/null 2>&1 & echo $! >left; exit 3'
  job=$(submit user1 -l gpu=1 <<<"$script")
  await test -s "$LAB/home/user1/left"
  await no_holds
  has_ended "$(<"$LAB/home/user1/left")"

  job=$(hold_job user1 -l gpu=1,h_rt=2)
  await no_holds

  job=$(hold_job user1 -l gpu=1)
  kill -KILL "$(shepherd_of "$job")"
  await no_holds
  assert_equal "$(history_of "$job" | wc -l)" 1
  delete_jobs

  # With the watcher gone too, the next job frees them.
  job=$(hold_job user1 -l gpu=8)
  kill -KILL "$(pgrep -x -n gpufence-watch)"
  delete_jobs
  test -e "/run/gpufence/holds/gridengine-$job.json"
  assert_equal "$(in_job user2 -l gpu=8 gpufence-probe)" "$(gpu_nodes {0..7})"
}
@test "GPUs are freed after an exit, a time limit, and the death of the shepherd or the watcher" { run_story every_ending; }

refusals() {
  with_adapter
  local job reason='the job was not started: Grid Engine gave the job 2 GPUs on gpunode, where 1 of 8 are free'
  hold_job user1 -l gpu=7 >/dev/null
  # Grid Engine counts gpus apart from gpu, so it hands out more than the node has.
  job=$(submit user2 -l gpus=2 <<<'echo ran')
  await grep -qsF "$reason" "$LAB/home/user2/out.$job"
  assert_equal "$(grep -cx ran "$LAB/home/user2/out.$job")" 0
  try as user2 env QRSH_WRAPPER=/bin/sh qrsh -now n -nostdin -l gpus=2 echo ran
  assert_status 125
  assert_has "$reason"
  try log_in user2 'echo r""an' -l gpus=2
  assert_has "$reason"
  assert_lacks $'ran\r'
  assert_equal "$(in_job user2 -l gpus=1 gpufence-probe)" "$(gpu_nodes 7)"
}
@test "a job that cannot be fenced fails with the reason, and the queue goes on" { run_story refusals; }

has_error_reason() { qstat -j "$1" | grep -q "^error reason.*gpufence: $2"; }
with_host_setting() { echo "$*" >gpunode && qconf -Mconf gpunode 2>/dev/null; }
is_settled() { ! qstat -u user1 | grep -Eq ' (qw|t|r) '; }
reaches_wrapper() { job=$(submit user1 <<<'echo ran') && await is_settled && [ -e wrapped ]; }
site_wrapper() {
  with_adapter
  local hook job
  hook=$(realpath "$BUILD/libexec/gpufence")/gridengine-shepherd
  # This wrapper forgets to use exec, so the hook cannot find the shepherd.
  printf '#!/bin/sh\n: >%s/wrapped\n%s\n' "$TMPDIR" "$hook" | install /dev/stdin "$LAB/wrapper"
  with_host_setting shepherd_cmd "$LAB/wrapper"
  try sh -c 'gpufence setup gridengine | sh'
  assert_status 1
  assert_has "That wrapper stays. End it with: exec $hook"
  await reaches_wrapper
  has_error_reason "$job" '.*not by sge_execd'
  assert_no_error_state

  sed -i '$s/^/exec /' "$LAB/wrapper"
  assert_equal "$(in_job user1 -l gpu=1 gpufence-probe)" "$(gpu_nodes 0)"
  with_host_setting shepherd_cmd "$hook"
}
@test "setup keeps a site's own wrapper, and a hook that cannot go on puts only the job in error" { run_story site_wrapper; }

is_hidden() { in_job user1 true && [ -e hidden ]; }
other_layout() {
  with_adapter
  # The hook then cannot read the daemon's copy of the job, as with the other editions.
  local spool=/var/spool/gridengine/execd/gpunode hook
  hook=$(realpath "$BUILD/libexec/gpufence")/gridengine-shepherd
  printf '#!/bin/sh\n: >%s/hidden\nexec unshare -m sh -c "mount -t tmpfs tmpfs %s/jobs && exec %s"\n' \
    "$TMPDIR" $spool "$hook" | install /dev/stdin "$LAB/hiding"
  with_host_setting shepherd_cmd "$LAB/hiding"
  await is_hidden
  assert_equal "$(in_job user1 -pe smp 2 -l gpu=2 -v 'A=<CE_name>gpus</CE_name>' gpufence-probe)" "$(gpu_nodes 0 1 2 3)"
  with_host_setting shepherd_cmd "$hook"
}
@test "where the daemon's copy of the job cannot be read, the hook asks qstat" { run_story other_layout; }

modes() {
  with_adapter
  for mode in off report; do
    echo "mode = \"$mode\"" >/etc/gpufence/config.toml
    assert_equal "$(in_job user1 -l gpu=1 gpufence-probe)" "$(gpu_nodes {0..7})"
  done
  echo 'gridengine.resources = "gpus"' >/etc/gpufence/config.toml
  assert_equal "$(in_job user1 -l gpu=2,gpus=1 gpufence-probe)" "$(gpu_nodes 0)"

  echo 'gridengine.resources = "cards"' >/etc/gpufence/config.toml
  try gpufence doctor --node
  rm /etc/gpufence/config.toml
  assert_has 'no consumable is called one of cards'
  try gpufence doctor --node
  assert_has "Grid Engine's shepherd_cmd"
}
@test "the mode and the resource's name apply from the next job, and doctor checks the name" { run_story modes; }

advice() {
  mkdir saved
  qconf -sconf >saved/sge_conf
  qconf -sc >saved/sge_complex
  try gpufence lint saved
  assert_status 0
  assert_has '[gridengine-no-fence]'
  sed -i -e 's|^shepherd_cmd .*|shepherd_cmd /usr/libexec/gpufence/gridengine-shepherd|' saved/sge_conf
  try gpufence lint saved
  assert_lacks '[gridengine-'
  sed -i -e 's|^rsh_daemon .*|rsh_daemon /usr/sbin/sshd -i|' -e 's|^execd_params .*|execd_params A=1, \\\n enable_systemd=TRUE|' saved/sge_conf
  sed -i -E 's/^(gpu .*) 0 +0$/\1 1 0/' saved/sge_complex
  sed -i -e 's/$/\r/' -e '1s/^/\xef\xbb\xbf/' saved/*
  try gpufence lint saved
  for rule in systemd-scope login-daemon default-request; do assert_has "[gridengine-$rule]"; done
  sed -i '/^gpu/d' saved/sge_complex
  try gpufence lint saved/sge_complex
  assert_has '[gridengine-gpus-not-counted]'
}
@test "lint reads what qconf prints" { run_story advice; }

all_are_open() { [ "$(as user2 gpufence-probe)" = "$(gpu_nodes {0..7})" ]; }
guarded() {
  with_adapter
  local job
  job=$(hold_job user1 -l gpu=1)
  all_are_open
  delete_jobs
  start_service
  look_now
  job=$(hold_job user1 -l gpu=1)
  assert_equal "$(cuda_in user1 "$job")" "$(gpu_uuids 0)"
  assert_equal "$(as user2 gpufence-probe)" "$(gpu_nodes {1..7})"
  assert_equal "$(in_job user2 -l gpu=1 gpufence-probe)" "$(gpu_nodes 1)"
  delete_jobs
  await all_are_open
  await no_holds
  assert_equal "$(history_of "$job" | wc -l)" 1
}
@test "the guard keeps other users off a job's GPU until the job ends" { run_story guarded; }

on_v1() {
  "$SOURCE/tests/e2e/lib/gridengine-start" </dev/null >/dev/null 2>&1
  set_up_gpufence
  assert_equal "$(in_job user1 -l gpu=2 'gpufence-probe; echo $GPUFENCE_FENCE')" "$(gpu_nodes 0 1)"$'\ncgroup1'
  leave_no_trace
}
@test "a job is fenced and freed on cgroup v1" {
  need_cgroup v1
  run with_node --cgroup v1 -- tell_story on_v1
  assert_status 0
}
