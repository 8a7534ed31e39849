#!/usr/bin/env bats
# LSF, which cannot be run here. The tests set the variables that its manual describes.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # jobs expand their own variables; `try` sets output
load lib/common
load lib/node
load lib/service
load lib/doctor
load lib/starters

setup() { start_node; }
teardown() { stop_node; }

job() { as user1 env LSB_JOBID=55 "$@"; }
started() { job "${VARIABLES[@]}" "$(hook lsf-starter)" "$@"; }

finds_its_gpus() {
  export CUDA_VISIBLE_DEVICES=3 CUDA_VISIBLE_DEVICES_ORIG=3
  assert_equal "$(job gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  assert_equal "$(job gpufence run gpufence-probe)" "$(gpu_nodes 3)"
  assert_equal "$(cuda_sees job CUDA_VISIBLE_DEVICES=0 gpufence run)" "$(uuids 3)"
  assert_equal "$(job LSB_JOBINDEX=4 gpufence job --json | jq -c '[.scheduler, .job_id]')" '["lsf","55[4]"]'
  assert_given 3 job CUDA_VISIBLE_DEVICES=0
  try job CUDA_VISIBLE_DEVICES=0 gpufence doctor
  assert_status 1
  assert_has "LSF job 55"
  assert_has "gpufence setup lsf"
  assert_healthy job gpufence run gpufence doctor
}
@test "a job keeps to its GPU, even after a launcher has overwritten its mask" { run_story finds_its_gpus; }

# in_own_fence INDEX VARIABLE=VALUE...: a device cgroup leaves the job that one GPU, as LSF's own does.
in_own_fence() {
  gpufence run -G "$1" env -u GPUFENCE_SCOPE -u GPUFENCE_GPUS -u GPUFENCE_FENCE LSB_JOBID=55 "${@:2}" \
    gpufence job --json | jq -r '.gpus | join(" ")'
}
renumbered() {
  assert_equal "$(in_own_fence 3 CUDA_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES_ORIG=3)" "$(uuids 3)"
  assert_equal "$(in_own_fence 3 CUDA_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES_ORIG=1)" "$(uuids 3)" # its minor
  assert_equal "$(in_own_fence 3 CUDA_VISIBLE_DEVICES=0)" "$(uuids 3)"
}
@test "a job finds its GPU where LSF's own fence has renumbered it" { run_story renumbered; }

no_gpu() {
  assert_equal "$(job gpufence run gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(job CUDA_VISIBLE_DEVICES_ORIG=3 LSB_EFFECTIVE_RSRCREQ='select[type == local] order[r15s:pg]' \
    gpufence run gpufence-probe)" "$(gpu_nodes)"
  refused "CUDA_VISIBLE_DEVICES_ORIG: there is no GPU 8" job CUDA_VISIBLE_DEVICES_ORIG=1,8 gpufence run
  refused "'one' is not the number of a GPU" job CUDA_VISIBLE_DEVICES=one gpufence run
}
@test "a job without GPUs gets none, whatever it inherited, and a wrong name is refused" { run_story no_gpu; }

starter() {
  VARIABLES=('CUDA_VISIBLE_DEVICES=5,2' 'CUDA_VISIBLE_DEVICES_ORIG=5,2')
  refused "LSF job 55 cannot start: the gpufence service is not running" started
  start_service
  assert_equal "$(started gpufence-probe)" "$(gpu_nodes 2 5)"
  assert_equal "$(cuda_sees started)" "$(uuids 5 2)"
  assert_healthy started gpufence doctor
  nothing_is_held
  touch /etc/lsf.conf
  cp /bin/sh "$LAB/bin/sbatchd"
  sbatchd -c '"$@"; :' - as user1 env LSB_JOBID=55 "${VARIABLES[@]}" "$(hook lsf-starter)" \
    sh -c 'echo $$ >$TMPDIR/pid; exec sleep infinity' >/dev/null 2>&1 &
  await test -s "$TMPDIR/pid"
  echo "compute $(gpu_uuid 5) $(<"$TMPDIR/pid") 400" >>/run/gpufence-sim/nvml
  try gpufence status
  assert_has "lsf 55"
  assert_lacks trespasser
  echo 'mode = "report"' >/etc/gpufence/config.toml
  assert_equal "$(started gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  rm /etc/gpufence/config.toml
  VARIABLES=()
  assert_equal "$(started gpufence-probe)" "$(gpu_nodes)"
}
@test "the starter fences every job, and its variables close no GPU to anyone else" { run_story starter; }

set_up() {
  local queues=$LAB/lsf/one/configdir/lsb.queues
  mkdir -p "${queues%/*}"
  echo "LSB_CONFDIR=\"$LAB/lsf\"" >/etc/lsf.conf
  printf '\xef\xbb\xbfbegin queue\r\nQUEUE_NAME = gpu\r\n\r\n#JOB_STARTER = /gpufence/lsf-starter\r\n' >"$queues"
  try gpufence lint "$queues"
  assert_has lsf-queue-unfenced
  try gpufence setup lsf --check
  assert_status 1
  { gpufence setup lsf && echo End Queue; } >>"$queues"
  try gpufence lint "$queues"
  assert_status 0
  try gpufence setup lsf --check
  assert_has "needs the service"
  start_service
  gpufence setup lsf --check
}
@test "lint and setup --check know whether a queue has the printed line" { run_story set_up; }
