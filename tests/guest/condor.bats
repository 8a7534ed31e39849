#!/usr/bin/env bats
# A real one-machine HTCondor pool with cgroup v2, on a simulated node. The tests are one story, in order.
# shellcheck disable=SC2016,SC2154 # jobs expand their own variables; `try` sets output
load ../e2e/lib/common
load ../e2e/lib/node
load ../e2e/lib/service
load ../e2e/lib/doctor
load ../e2e/lib/guard

setup_file() {
  need condor_master
  export AWAIT_SECONDS=240
  # HTCondor needs controllers, which a cgroup gets only from a parent without processes, or from the root.
  [ "${GPUFENCE_TEST_GUEST-}" != v2 ] || echo 0 >/sys/fs/cgroup/cgroup.procs
  start_node --cgroup v2
  run_story start_pool
}
teardown_file() { stop_node; }

start_pool() {
  start_service
  "$SOURCE/tests/e2e/lib/condor-start" GPU-35a012ac,GPU-75da7cd5 </dev/null >"$LAB/condor.log" 2>&1
  cat >"$LAB/bin/job" <<'END'
#!/bin/bash
# Says what it can open, and stays until it is removed.
printf '%s\n' "$_CONDOR_AssignedGPUs" "$(gpufence-probe)" "$CUDA_VISIBLE_DEVICES" "$_CONDOR_SCRATCH_DIR" $$ >"$1.new"
mv "$1.new" "$1"
exec sleep infinity
END
  chmod 755 "$LAB/bin/job"
  slowly test -e "$LAB/condor/spool/.schedd_address"
}

# Under emulation, starting a program is what costs.
slowly() { await or_pause "$@"; }
or_pause() { "$@" || { sleep 1 && false; }; }

# submit USER NAME [SUBMIT COMMAND...]: prints the job's id.
submit() {
  printf '%s\n' "executable = $LAB/bin/job" "arguments = $LAB/tmp/$2" "log = $LAB/tmp/$2.log" \
    should_transfer_files=yes transfer_executable=false request_gpus=1 "${@:3}" queue |
    as "$1" condor_submit -terse | cut -d ' ' -f 1
}

# saw NAME LINE: of what that job wrote.
saw() { slowly test -e "$LAB/tmp/$1" && sed -n "$2p" "$LAB/tmp/$1"; }
index_of() { if [ "$(saw "$1" 1)" = GPU-35a012ac ]; then echo 2; else echo 5; fi; }

configure() {
  cat >/etc/condor/config.d/99-gpufence.conf
  condor_reconfig -daemon startd >/dev/null
}

without_gpufence() {
  submit user1 bare1
  submit user2 bare2
  local name
  for name in bare1 bare2; do
    output=$(saw "$name" 2)
    assert_has "dri/renderD128 dri/renderD129 dri/renderD130 dri/renderD131"
    assert_equal "$(saw "$name" 3)" "$(saw "$name" 1)"
  done
  condor_rm -all
}
@test "without gpufence, two jobs can each open the other's graphics nodes" { run_story without_gpufence; }

held_then_released() {
  gpufence setup condor | grep -v '^STARTER_HIDE_GPU_DEVICES' | configure
  # HTCondor attaches its own program only where it makes cgroups.
  local cause="STARTER_HIDE_GPU_DEVICES = False" job
  [ -e /sys/fs/cgroup/login ] || { cause="service is not running" && stop_service; }
  job=$(submit user1 first 'environment = "_CONDOR_AssignedGPUs=GPU-e80c5a94"' \
    '+Text = "a \"b\" c\d é"' '+List = {1, "a, b", [x = 2.5]}' '+Sum = Missing + 1')
  echo "$job" >"$LAB/first.id"
  slowly grep -q '^012 ' "$LAB/tmp/first.log"
  output=$(condor_q "$job" -af JobStatus HoldReason)
  assert_has "5 Error from slot1"
  assert_has "$cause"
  [ ! -e "$LAB/tmp/first" ]

  service_answers || start_service
  gpufence setup condor | configure
  condor_release "$job"
  assert_equal "$(saw first 2)" "$(gpu_nodes "$(index_of first)")"
}
@test "a job that cannot be fenced is held with the cause, and runs once that is mended" { run_story held_then_released; }

with_gpufence() {
  submit user2 second
  submit user3 none request_gpus=0 'environment = "_CONDOR_AssignedGPUs=GPU-e80c5a94"'
  assert_equal "$(saw second 2)" "$(gpu_nodes $((7 - $(index_of first))))"
  assert_equal "$(saw first 3) $(saw second 3)" "0 0"
  assert_equal "$(saw none 2)" "$(gpu_nodes)"
  assert_healthy gpufence doctor --pid "$(saw second 5)"
  assert_healthy gpufence doctor --pid "$(saw none 5)"
  assert_quiet gpufence doctor --node
  assert_has "HTCondor wrapper"
}
@test "with gpufence, each job opens only its own GPU, whatever its submit file says" { run_story with_gpufence; }

guarded() {
  local first held
  first=$(index_of first)
  held=$(jq -sc 'map(select(.gpus != []) | [.said_by, (.gpus | length)])' /run/gpufence/holds/htcondor-*)
  assert_equal "$held" '[["scheduler",1],["scheduler",1]]'
  assert_opens user4 "$(all_but 2 5)"
  assert_opens user1 "$(all_but $((7 - first)))"

  # The starter's own child, in a job with no GPU, tells the service that it has the free GPU 1.
  cat >"$LAB/bin/greedy" <<'END'
#!/usr/bin/python3
import json, os, socket, sys
service = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
service.connect("/run/gpufence/socket")
request = {"ask": "fence", "scheduler": "htcondor", "job": "9.0", "gpus": ["0000:0f:00.0"]}
service.send(json.dumps(json.loads(service.recv(4096)) | request).encode())
service.recv(8192)
os.execv("/run/lab/bin/job", sys.argv)
END
  chmod 755 "$LAB/bin/greedy"
  submit user3 greedy "executable = $LAB/bin/greedy" request_gpus=0
  assert_equal "$(saw greedy 2)" "$(gpu_nodes)"
  assert_opens user4 "$(all_but 2 5)"
}
@test "the jobs' holds are established and guarded, and a job cannot add to its own" { run_story guarded; }

ssh_to_job() {
  # The startd learns the starter's address some seconds after the job starts.
  assert_healthy timeout "$AWAIT_SECONDS" as user1 condor_ssh_to_job -auto-retry "$(<"$LAB/first.id")" \
    'echo "[$CUDA_VISIBLE_DEVICES $(gpufence-probe)]"; gpufence job; gpufence doctor' </dev/null
  assert_has "[0 $(gpu_nodes "$(index_of first)")]"
  assert_has "HTCondor job $(<"$LAB/first.id")"
}
@test "condor_ssh_to_job lands in the same fence" { run_story ssh_to_job; }

same_as_condor_q() {
  local names=(Owner Cmd Environment clusterid RequestGPUs Rank LeaveJobInQueue Text List) name
  _CONDOR_JOB_AD=$(saw first 4)/.job.ad _CONDOR_MACHINE_AD=$(saw first 4)/.machine.ad
  export _CONDOR_JOB_AD _CONDOR_MACHINE_AD
  assert_equal "$(for name in "${names[@]}"; do gpufence job --job-ad "$name"; done)" \
    "$(condor_q "$(<"$LAB/first.id")" -af:n "${names[@]}" | sed 's/^ //')"
  assert_equal "$(gpufence job --job-ad Sum && gpufence job --job-ad Requirements)" \
    "$(condor_q "$(<"$LAB/first.id")" -af:rn Sum Requirements | sed 's/^ //')"
  assert_equal "$(gpufence job --machine-ad assignedgpus)" "$(saw first 1)"
}
@test "job --job-ad agrees with condor_q -af" { run_story same_as_condor_q; }
