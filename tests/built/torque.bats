#!/usr/bin/env bats
# The real Torque, from the installation that GPUFENCE_TEST_TORQUE names. docs/reference/support.md says how to run this.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # jobs expand their own variables; `try` sets output
load ../e2e/lib/common
load ../e2e/lib/node
load ../e2e/lib/service
load ../e2e/lib/doctor
load ../e2e/lib/starters

setup() {
  PATH=${GPUFENCE_TEST_TORQUE:?set it to the prefix of a Torque installation}/bin:$GPUFENCE_TEST_TORQUE/sbin:$PATH
  export TORQUE_HOME=/run/torque
  start_node
}
teardown() { stop_node; }

prepare() {
  mkdir -p "$TORQUE_HOME"/{aux,job_logs,{mom,server}_logs,mom_priv/jobs} \
    "$TORQUE_HOME"/server_priv/{jobs,queues,arrays,accounting,credentials,disallowed_types,hostlist,acl_{svr,hosts,users,groups}}
  mkdir -m 1777 "$TORQUE_HOME"/{spool,undelivered,checkpoint}
  echo '127.0.0.1 gpunode localhost' >/etc/hosts # the server knows a MOM by the address that it connects from
  echo gpunode >"$TORQUE_HOME/server_name"
  echo PATH=/usr/local/bin:/usr/bin:/bin >"$TORQUE_HOME/pbs_environment"
  ln -s "$GPUFENCE_TEST_TORQUE"/bin/{qstat,pbsdsh} /usr/local/bin
  printf '%s\n' '$pbsserver gpunode' '$usecp *:/ /' '$status_update_time 2' >"$TORQUE_HOME/mom_priv/config"
}

node_is_free() { pbsnodes gpunode | grep -q 'state = free'; }
start_torque() {
  {
    trqauthd
    pbs_server -f -t create
    await qmgr -c 'create queue batch queue_type=execution,enabled=true,started=true'
    qmgr -c 'set server default_queue=batch,keep_completed=300,down_on_error=true'
    qmgr -c 'create node gpunode np=4,gpus=8'
    pbs_mom
    await node_is_free
  } </dev/null >"$LAB/torque.log" 2>&1 || fail "$(pbsnodes && tail -n 20 "$LAB/torque.log" "$TORQUE_HOME"/{mom,server}_logs/*)"
}

# submit USER RESOURCES SCRIPT: starts a job, and prints its id.
submit() {
  local id
  id=$(as "$1" qsub -j oe -o "$TMPDIR/" -N job -l "nodes=1$2" <<<"$3")
  qrun "$id" >&2
  echo "$id"
}
output_of() {
  await test -e "$TMPDIR/job.o${1%%.*}"
  await sh -c 'qstat -f "$0" | grep -q "job_state = C"' "$1"
  cat "$TMPDIR/job.o${1%%.*}"
}
job() { output_of "$(submit "$@")"; }
assigned() { qstat -f -1 "$1" | sed -n 's/ *exec_gpus = //p' | grep -o '/[0-9]*' | tr -d / | xargs; }

no_administrator() {
  prepare
  start_torque
  local id gpus
  id=$(submit user1 :gpus=2 'gpufence-probe; gpufence run gpufence-probe; gpufence run gpufence-cuda-probe | xargs')
  read -ra gpus < <(assigned "$id")
  assert_equal "${#gpus[@]}" 2
  assert_equal "$(output_of "$id")" "$(gpu_nodes 0 1 2 3 4 5 6 7 && gpu_nodes "${gpus[@]}" && uuids "${gpus[@]}")"
  assert_equal "$(job user1 '' 'gpufence run gpufence-probe')" "$(gpu_nodes)"
  id=$(submit user1 :gpus=1 'env -u PBS_GPUFILE CUDA_VISIBLE_DEVICES=5 gpufence run gpufence-probe; gpufence doctor')
  try output_of "$id"
  assert_has "$(gpu_nodes "$(assigned "$id")")"
  assert_has "Torque job $id"
  assert_has "gpufence setup torque"
}
@test "run and doctor find a job's GPUs, in its file or from the server" { run_story no_administrator; }

administrator() {
  prepare
  gpufence setup torque | sh -e
  start_torque
  try job user1 :gpus=1 'echo JOB RAN'
  assert_has "the gpufence service is not running"
  assert_lacks "JOB RAN"
  node_is_free
  start_guard
  gpufence setup torque --check

  local first second
  first=$(submit user1 :gpus=1 'sleep infinity')
  await sh -c 'grep -qs scheduler /run/gpufence/holds/torque-$0.json' "$first"
  echo 'echo logged in' >"$LAB/home/user2/.bash_profile"
  second=$(submit user2 :gpus=1 'gpufence-probe; pbsdsh gpufence-probe; gpufence-cuda-probe')
  [ "$(assigned "$first")" != "$(assigned "$second")" ]
  assert_equal "$(output_of "$second")" "logged in
$(gpu_nodes "$(assigned "$second")")
$(gpu_nodes "$(assigned "$second")")
$(uuids "$(assigned "$second")")"
  assert_equal "$(held)" "torque $first 61001 1"
  # shellcheck disable=SC2046 # a list of numbers
  assert_equal "$(as user3 gpufence-probe)" "$(gpu_nodes $(seq 0 7 | grep -vx "$(assigned "$first")"))"
  assert_equal "$(job user3 '' gpufence-probe)" "$(gpu_nodes)"
  try gpufence status
  assert_has "torque ${first%%.*}"
  qdel "$first"
  await nothing_is_held
  try gpufence history --json
  assert_has "$first"
}
@test "the printed lines fence, record and guard two users' jobs, and a failure leaves the node in use" { run_story administrator; }
