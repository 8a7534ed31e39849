#!/usr/bin/env bats
# Flux's variables and hooks, with a stand-in for its command. tests/built/flux.bats has the real Flux.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # jobs expand their own variables; `try` sets output
load lib/common
load lib/node
load lib/service
load lib/doctor
load lib/starters

teardown() { stop_node; }

story() {
  start_node "${@:2}"
  run_story "$1"
}

job() { as user1 env FLUX_JOB_ID=ƒ2abc "$@"; }

# broker IDS: this node is rank 1, on which every job has those GPUs.
broker() {
  cat >"$LAB/bin/flux" <<END
#!/bin/sh
case "\$*" in
  *'getattr rank') echo 1 ;;
  *'job info f'*' R') echo '{"version": 1, "execution": {"R_lite": [
    {"rank": "0", "children": {"core": "0", "gpu": "7"}}, {"rank": "1-2", "children": {"core": "0", "gpu": "$1"}}]}}' ;;
  *) exit 1 ;;
esac
END
  chmod 755 "$LAB/bin/flux"
  export FLUX_URI=local:///run/flux/local
}

by_mask() {
  assert_equal "$(job CUDA_VISIBLE_DEVICES=1,4 gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  assert_equal "$(job CUDA_VISIBLE_DEVICES=1,4 gpufence run gpufence-probe)" "$(gpu_nodes 1 4)"
  assert_equal "$(job CUDA_VISIBLE_DEVICES=-1 gpufence run gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(job CUDA_VISIBLE_DEVICES=1 gpufence job --json | jq -c '[.scheduler, .job_id]')" '["flux","f2abc"]'
  assert_healthy job CUDA_VISIBLE_DEVICES=1,4 gpufence run gpufence doctor
  assert_given 4 job CUDA_VISIBLE_DEVICES=4
  refused "there is no GPU 8" job CUDA_VISIBLE_DEVICES=8 gpufence run
  refused "cannot tell which GPUs Flux job f2abc has" job gpufence run
}
@test "a job has the GPUs in its mask, where Flux cannot be asked" { story by_mask; }

unlike_cards() {
  sed -i 's/NVIDIA A100.*/Tesla K40m/' /proc/driver/nvidia/gpus/0000:07:00.0/information
  try job CUDA_VISIBLE_DEVICES=1 gpufence doctor
  assert_status 1
  assert_has "Flux job f2abc has GPU-4c1e88d3"
  try job CUDA_VISIBLE_DEVICES=1 gpufence run gpufence list
  assert_has 0000:87:00.0
  assert_lacks 0000:07:00.0
}
@test "Flux's numbers count NVIDIA's cards in PCI order" { story unlike_cards --node mixed; }

by_broker() {
  broker 2-3
  assert_equal "$(job CUDA_VISIBLE_DEVICES=0 gpufence run gpufence-probe)" "$(gpu_nodes 2 3)"
  assert_equal "$(job CUDA_VISIBLE_DEVICES=3 FLUX_JOB_SIZE=2 gpufence run gpufence-probe)" "$(gpu_nodes 3)"
  assert_equal "$(as user1 env FLUX_ENCLOSING_ID=ƒ2abc gpufence run gpufence-probe)" "$(gpu_nodes 2 3)"
}
@test "the resource set is believed before a mask, except for one task's share of it" { story by_broker; }

nested() {
  local outer=(as user1 env LSB_JOBID=7 'CUDA_VISIBLE_DEVICES_ORIG=1,2,5')
  assert_equal "$(cuda_sees "${outer[@]}" gpufence run env FLUX_JOB_ID=f2abc CUDA_VISIBLE_DEVICES=1 gpufence run --fence env)" \
    "$(uuids 2)"
  assert_equal "$("${outer[@]}" FLUX_JOB_ID=f2abc CUDA_VISIBLE_DEVICES=4,5 gpufence run gpufence-probe)" "$(gpu_nodes 5)"
  refused "not part of LSF job 7" "${outer[@]}" FLUX_JOB_ID=f2abc CUDA_VISIBLE_DEVICES=0 gpufence run
}
@test "Flux inside another scheduler's job narrows that job's GPUs" { story nested; }

perilog() { env -i PATH="$PATH" FLUX_JOB_ID="$2" FLUX_JOB_USERID="$3" "/etc/flux/system/$1.d/gpufence"; }
started() { job CUDA_VISIBLE_DEVICES=3 FLUX_JOB_SIZE=2 "$(hook flux-starter)" 2-3 "$@"; }

hooks() {
  mkdir /run/flux
  touch /run/flux/local # the system instance runs, so the guard waits for the set-up
  broker 2-3
  try gpufence setup flux --check
  assert_status 1
  gpufence setup flux | sh -e
  refused "Flux job f2abc cannot start: the gpufence service is not running" started
  start_guard
  gpufence setup flux --check
  assert_equal "$(as user2 gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  perilog prolog ƒ2abc 61001
  assert_equal "$(held)" "flux f2abc 61001 2"
  assert_equal "$(as user2 gpufence-probe)" "$(gpu_nodes 0 1 4 5 6 7)"
  stop_service
  start_guard
  assert_equal "$(as user2 gpufence-probe)" "$(gpu_nodes 0 1 4 5 6 7)"
  assert_equal "$(started gpufence-probe)" "$(gpu_nodes 2 3)"
  assert_equal "$(cuda_sees started)" "$(uuids 3)"
  assert_healthy started gpufence doctor
  perilog prolog ƒ3def 61002 # the first job's epilog never ran
  assert_equal "$(held)" "flux f3def 61002 2"
  perilog epilog ƒ3def 61002
  broker 9
  perilog prolog ƒ4ghi 61002 # which must not fail, or Flux drains the node
  nothing_is_held
}
@test "the printed lines record, fence and guard a job, and give each task its share" { story hooks; }
