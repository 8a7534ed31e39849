#!/usr/bin/env bats
# HTCondor's wrapper and ClassAds, with the real service and a stand-in for the starter.
# tests/guest/condor.bats has the real HTCondor.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # jobs expand their own variables; `try` sets output
load lib/common
load lib/node
load lib/service
load lib/doctor
load lib/driver

teardown() { stop_node; }

story() {
  start_node "${@:2}"
  run_story "$1"
}

# slot USER IDS: from here on this shell has the variables, the scratch folder and, on cgroup v2, the cgroup
# that the starter gives a job.
slot() {
  OWNER=$1
  SCRATCH=$(mktemp -d "$LAB/dir_XXXXXX")
  install -m 644 "$SOURCE"/tests/e2e/condor/job.ad "$SCRATCH/.job.ad"
  install -m 644 "$SOURCE"/tests/e2e/condor/machine.ad "$SCRATCH/.machine.ad"
  chown "$OWNER" "$SCRATCH"
  export _CONDOR_AssignedGPUs=$2 CUDA_VISIBLE_DEVICES=$2 GPU_DEVICE_ORDINAL=$2 _CONDOR_SCRATCH_DIR=$SCRATCH \
    _CONDOR_JOB_AD=$SCRATCH/.job.ad _CONDOR_MACHINE_AD=$SCRATCH/.machine.ad \
    _CONDOR_WRAPPER_ERROR_FILE=$SCRATCH/.job_wrapper_failure
  [ -e /sys/fs/cgroup/cgroup.controllers ] || return 0
  SLOT_CGROUP=/sys/fs/cgroup/htcondor/${SCRATCH##*/}
  mkdir -p "$SLOT_CGROUP"
  chown "$OWNER" "$SLOT_CGROUP"{,/cgroup.procs}
  echo 0 >"$SLOT_CGROUP/cgroup.procs"
}

bare() { as "$OWNER" "$@"; }
wrapped() { as "$OWNER" "$BUILD/libexec/gpufence/condor-wrapper" "$@"; }

# refused TEXT: the job does not start, and HTCondor is left a reason that holds TEXT.
refused() {
  try wrapped echo JOB RAN
  assert_status 125
  assert_lacks "JOB RAN"
  output=$(as user4 cat "$_CONDOR_WRAPPER_ERROR_FILE") # the starter is not the job's user either
  assert_has "$1"
  assert_equal "$(wc -l <<<"$output")" 1
}

gets_its_gpus() {
  start_service
  slot user1 GPU-b75a4bf8,GPU-35a012ac
  assert_equal "$(bare gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  assert_equal "$(wrapped gpufence-probe)" "$(gpu_nodes 2 3)"
  assert_equal "$(wrapped sh -c 'echo $CUDA_VISIBLE_DEVICES ${GPU_DEVICE_ORDINAL-unset} $GPUFENCE_FENCE')" "1,0 unset $FENCE"
  assert_equal "$(wrapped gpufence job --json | jq -c '[.scheduler, .job_id, .gpus]')" \
    "[\"htcondor\",\"1317.4\",[\"$(gpu_uuid 3)\",\"$(gpu_uuid 2)\"]]"
  assert_equal "$(wrapped gpufence run -G 1 gpufence-probe)" "$(gpu_nodes 3)"
  assert_equal "$(wrapped env A='b c' printf '[%s]' '' 'd e' '$f')" '[][d e][$f]'
  try wrapped sh -c 'exit 7'
  assert_status 7
  [ ! -e "$_CONDOR_WRAPPER_ERROR_FILE" ]
  assert_healthy wrapped gpufence doctor
}

@test "a job opens only its slot's GPUs, graphics nodes included: cgroup v2" { FENCE=cgroup2 story gets_its_gpus --cgroup v2; }
@test "a job opens only its slot's GPUs, graphics nodes included: cgroup v1" { FENCE=cgroup1 story gets_its_gpus --cgroup v1; }

stays_fenced() {
  start_service
  slot user1 GPU-35a012ac
  assert_equal "$(wrapped sh -ec 'mkdir $1/own; echo 0 >$1/own/cgroup.procs; gpufence-probe' - "$SLOT_CGROUP")" "$(gpu_nodes 2)"
  assert_equal "$(wrapped sh -ec 'echo 0 >$1/cgroup.procs; gpufence-probe' - "$SLOT_CGROUP")" "$(gpu_nodes 2)"
  assert_equal "$(jq -r '[.job, .cgroup] | join(" ")' /run/gpufence/holds/htcondor-*)" "1317.4 ${SLOT_CGROUP#/sys/fs/cgroup}"
}
@test "the fence is on the job's top cgroup, wherever the job moves below it" { story stays_fenced --cgroup v2; }

own_pool() {
  start_service
  slot user1 GPU-35a012ac
  cp /bin/bash "$LAB/bin/condor_starter"
  assert_equal "$(bare condor_starter -c '"$0" gpufence-probe; gpufence-probe' "$BUILD/libexec/gpufence/condor-wrapper")" \
    "$(gpu_nodes 2 && gpu_nodes 0 1 2 3 4 5 6 7)"
}
@test "in a pool that the user runs, the daemons stay outside the job's fence" { story own_pool --cgroup v2; }

beside_condors_program() {
  start_service
  slot user1 GPU-35a012ac
  foreign-device-program "$SLOT_CGROUP" none /dev/nvidia7
  refused "STARTER_HIDE_GPU_DEVICES = False"
  assert_equal "$(bare gpufence-probe /dev/nvidia6 /dev/nvidia7)" nvidia6
}
@test "HTCondor's own device program is left in place, and the setting is named" { story beside_condors_program --cgroup v2; }

every_spelling() {
  start_service
  local ids gpus
  while read -r ids gpus; do
    slot user1 "$ids"
    # shellcheck disable=SC2086 # a list of indices
    assert_equal "$ids: $(wrapped gpufence-probe)" "$ids: $(gpu_nodes $gpus)"
    assert_equal "$(wrapped gpufence job --json | jq '.gpus | length')" "$(wc -w <<<"$gpus")"
  done <<END
GPU-75da7cd5,GPU-75da7cd5 5
$(gpu_uuid 7) 7
CUDA0 0
CUDA6,CUDA3,CUDA6 3 6
10000
END
  slot user1 CUDA0
  echo 'GPUs_CUDA0 = [ DevicePciBusId = "0000:B7:00.0" ]' >>"$_CONDOR_MACHINE_AD"
  assert_equal "$(wrapped gpufence-probe)" "$(gpu_nodes 6)"
}
@test "short and full UUIDs, ordinals, repeated ids and no GPU" { story every_spelling; }

one_instance() {
  start_service
  slot user1 MIG-8e25d0c4
  assert_equal "$(bare gpufence-probe /dev/nvidia-caps/nvidia-cap{66,84})" "nvidia-caps/nvidia-cap66 nvidia-caps/nvidia-cap84"
  assert_equal "$(wrapped gpufence-probe /dev/nvidia0 /dev/nvidia-caps/nvidia-cap{66,67,84,85})" \
    "nvidia-caps/nvidia-cap84 nvidia-caps/nvidia-cap85 nvidia0"
  assert_healthy wrapped gpufence doctor
}
@test "a MIG slot opens only its instance" { story one_instance --node mig; }

bad_slots() {
  slot user1 GPU-35a012ac
  refused "gpufence setup service"
  start_service
  slot user1 GPU-35a012ac,GPU-deadbeef
  refused "no GPU here matches 'GPU-deadbeef'"
  slot user1 GPU-24
  refused "'GPU-24' is ambiguous"
  slot user1 CUDA8
  refused "no GPU here matches 'CUDA8'"
  slot user1 GPU-35a012ac
  unset _CONDOR_AssignedGPUs
  truncate -s 30 "$_CONDOR_MACHINE_AD"
  refused "$_CONDOR_MACHINE_AD: line 1: 'AssignedGPUs' is truncated"
}
@test "a bad id, a truncated ad or a missing service stops the job, and says why" { story bad_slots; }

submit_file_is_not_believed() {
  start_service
  slot user1 10000
  assert_equal "$(GPUFENCE_SCOPE="gpunode|htcondor||${SCRATCH##*/}|0000:07:00.0" wrapped gpufence-probe)" "$(gpu_nodes)"
  # The loader complains once for each program that it is asked to preload this into.
  try bare env LD_PRELOAD=/no/such.so "$BUILD/libexec/gpufence/condor-wrapper" printenv LD_PRELOAD
  assert_equal "$(grep -c 'cannot be preloaded' <<<"$output") ${output##*$'\n'}" "1 /no/such.so"
  _CONDOR_AssignedGPUS=GPU-35a012ac refused "name different GPUs"

  slot user1 ""
  unset _CONDOR_AssignedGPUs
  chown user1 "$_CONDOR_MACHINE_AD"
  assert_equal "$(wrapped gpufence-probe)" "$(gpu_nodes)"
}
@test "variables and a machine ad that came with the job give it nothing" { story submit_file_is_not_believed; }

chains() {
  start_service
  printf '%s\n' '#!/bin/sh' 'echo "$1 $(gpufence-probe /dev/nvidia[01])"' shift 'exec "$@"' >"$LAB/bin/site"
  chmod 755 "$LAB/bin/site"
  local mode expected
  while read -r mode expected; do
    printf 'mode = "%s"\n[condor]\nnext_wrapper = ["%s", "site:"]\n' "$mode" "$LAB/bin/site" >/etc/gpufence/config.toml
    slot user1 GPU-35a012ac
    assert_equal "$(wrapped printenv CUDA_VISIBLE_DEVICES | paste -sd ' ')" "site: $expected"
  done <<END
off nvidia0 nvidia1 GPU-35a012ac
report nvidia0 nvidia1 GPU-35a012ac
enforce nvidia0 0
END
  await grep -qs '"enforce"' /var/lib/gpufence/settings.json
  echo 'oops' >>/etc/gpufence/config.toml
  assert_equal "$(wrapped printenv CUDA_VISIBLE_DEVICES | paste -sd ' ')" "site: nvidia0 0"
  stop_service
  rm /var/lib/gpufence/settings.json
  refused "cannot tell which wrapper comes next"
  rm /etc/gpufence/config.toml
  start_service
  echo 'mode = "of"' >/etc/gpufence/config.toml
  slot user1 GPU-35a012ac
  assert_equal "$(wrapped gpufence-probe)" "$(gpu_nodes 2)"
}
@test "the site's wrapper runs next in every mode, and a broken setting never lifts the fence" { story chains; }

stays_off() {
  start_service
  slot user1 GPU-35a012ac
  assert_equal "$(wrapped gpufence-probe)" "$(gpu_nodes 2)"
  printf '%s\n' 'mode = "off"' 'ssh.exempt_grup = "admins"' >/etc/gpufence/config.toml
  slot user1 GPU-35a012ac
  assert_equal "$(wrapped gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  await grep -qs '"off"' /var/lib/gpufence/settings.json
  assert_equal "$(stat -c '%U %a' /var/lib/gpufence{,/settings.json} | xargs)" "root 755 root 644"
  echo 'mode = off' >/etc/gpufence/config.toml
  assert_equal "$(wrapped gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
}
@test "off stays off after a slip in the settings, which the service has noted for the wrapper" { story stays_off; }

ssh_session() {
  start_service
  slot user1 CUDA2
  local session=$SCRATCH/.condor_ssh_to_job_1
  bare sh -c 'mkdir $1 && export -p >$1/env.sh' - "$session"
  assert_equal "$(wrapped env -i sh -c '. ${1%/*}/env.sh; echo $CUDA_VISIBLE_DEVICES $(gpufence-probe)' - "$session/sshd_config")" \
    "0 $(gpu_nodes 2)"
  stop_service
  try wrapped echo -f "$session/sshd_config"
  assert_status 125
  [ ! -e "$_CONDOR_WRAPPER_ERROR_FILE" ]
}
@test "an ssh session gets the fence's variables, and its failure does not end the job" { story ssh_session; }

no_gpus_here() {
  slot user1 10000
  assert_equal "$(wrapped echo ran)" ran
}
@test "a node without GPUs needs no service" { story no_gpus_here --node none; }

before_the_driver() {
  unload_driver
  slot user1 10000
  refused "gpufence setup service"
  start_service
  assert_equal "$(across_driver_load wrapped)" "$(gpu_nodes)"
}
@test "a job that starts before the driver loads is fenced, or does not start" { story before_the_driver; }

alike_scratch_folders() {
  local first scope
  slot user1 GPU-35a012ac
  first=$SCRATCH/scratch
  scope=$(_CONDOR_SCRATCH_DIR=$first bare gpufence run printenv GPUFENCE_SCOPE)
  slot user1 GPU-75da7cd5
  # The first job submitted this one with getenv. In a container, even the path is the same.
  for _CONDOR_SCRATCH_DIR in "$SCRATCH/scratch" "$first"; do
    assert_equal "$(GPUFENCE_SCOPE=$scope bare gpufence run gpufence-probe)" "$(gpu_nodes 5)"
  done
  _CONDOR_AssignedGPUs=GPU-75da7cd5,GPU-35a012ac
  assert_equal "$(bare gpufence run --fence env -G 1 gpufence run gpufence-probe)" "$(bare gpufence run -G 1 gpufence-probe)"

  # Two jobs share one GPU, and neither waits for the other.
  _CONDOR_AssignedGPUs=GPU-35a012ac
  assert_equal "$(bare gpufence run -g 1 env -u GPUFENCE_SCOPE _CONDOR_SCRATCH_DIR="$SCRATCH/scratch" \
    gpufence run -g 1 --wait 0 gpufence-probe)" "$(gpu_nodes 2)"
}
@test "jobs whose scratch folders are all named scratch do not share a scope" { story alike_scratch_folders; }

glide_in() {
  slot user1 GPU-75da7cd5,GPU-35a012ac
  assert_equal "$(bare gpufence run gpufence-probe)" "$(gpu_nodes 2 5)"
  assert_equal "$(bare sh -c 'eval "$(gpufence env)"; echo $CUDA_VISIBLE_DEVICES')" 5,2
  assert_equal "$(bare gpufence run --job 1317.4 sh -c 'eval "$(gpufence env)"; echo $CUDA_VISIBLE_DEVICES')" 1,0

  # The pilot is a PBS job, with GPUs 2 and 3.
  mkdir -p "$LAB/pbs/aux"
  export PBS_JOBID=9.server PBS_NODEFILE=$LAB/pbs/aux/9.server
  assert_equal "$(bare gpufence run gpufence-probe)" "$(gpu_nodes 2 5)"
  echo "CUDA_VISIBLE_DEVICES=$(gpu_uuid 2),$(gpu_uuid 3)" >"$PBS_NODEFILE.env"
  assert_equal "$(bare gpufence run gpufence-probe)" "$(gpu_nodes 2)"
  assert_equal "$(bare gpufence job --json | jq -r .scheduler)" htcondor
  _CONDOR_AssignedGPUs=GPU-75da7cd5 try bare gpufence run true
  assert_has "which is not part of PBS job 9.server"

  # The other way round.
  cp /bin/bash "$LAB/bin/pbs_mom"
  assert_equal "$(bare pbs_mom -c 'gpufence job --json; true' | jq -c '[.scheduler, .gpus]')" "[\"pbs\",[\"$(gpu_uuid 2)\"]]"
}
@test "with no administrator, run and env follow the innermost job, within the outer one" { story glide_in; }

ads() { export _CONDOR_JOB_AD=$SOURCE/tests/e2e/condor/job.ad _CONDOR_MACHINE_AD=$SOURCE/tests/e2e/condor/machine.ad; }

@test "job reads an attribute of either ad" {
  ads
  assert_equal "$(gpufence job --job-ad clusterid) $(gpufence job --machine-ad NAME)" "1317 slot1_1@gpunode"
  assert_equal "$(gpufence job --job-ad Quotation)" 'she said "hi" in café'
  assert_equal "$(gpufence job --job-ad Folder)" "C:\\data\\"
  assert_equal "$(gpufence job --job-ad Requirements)" '(TARGET.Arch == "X86_64") && (TARGET.GPUs >= RequestGPUs)'
  assert_equal "$(gpufence job --json --job-ad Limits | jq -c . | sed s/1E/1e/)" \
    '{"schema":1,"attribute":"Limits","value":[1,"a, \"b\"",{"x":1,"two words":[]},2.5,1e+20,-3,"RequestCpus * 2",null]}'
  run gpufence job --job-ad Absent
  assert_status 1
  assert_has "no attribute 'Absent'"
  run env -u _CONDOR_JOB_AD gpufence job --job-ad Owner
  assert_status 2
  assert_has "in no HTCondor job"
}

@test "an ad that is cut short, too large or too deep is refused by name" {
  local ad=$BATS_TEST_TMPDIR/.job.ad
  export _CONDOR_JOB_AD=$ad
  says() {
    run gpufence job --job-ad A
    assert_status 2
    assert_has "$ad"
    assert_has "$1"
  }
  printf 'A = 1\nB = "cu' >"$ad" && says "line 2: 'B' is truncated"
  printf 'A = 1\nB = { 1,[ c = 2' >"$ad" && says "a ']' is missing"
  printf 'A = 10' >"$ad" && says "its line does not end"
  : >"$ad" && says "it has no attributes"
  { printf 'A = ' && head -c 100000 /dev/zero | tr '\0' '{'; } >"$ad" && says "nested more than 48 deep"
  truncate -s 1G "$ad" && says "larger than the limit of 4 MiB"
  printf '\xef\xbb\xbf\r\na = "x"\r\n\r\n' >"$ad"
  assert_equal "$(gpufence job --job-ad A)" x
  printf 'B = 1\rA = 2\r' >"$ad"
  assert_equal "$(gpufence job --job-ad A)" 2
}

@test "setup names the wrapper, and keeps the one that the site has" {
  export CONDOR_CONFIG=$BATS_TEST_TMPDIR/condor_config
  printf '%s\n' 'TOOLS = /opt/site' 'user_job_wrapper = $(TOOLS)/wrap' 'ENVIRONMENT_FOR_AssignedGPUs =' >"$CONDOR_CONFIG"
  run gpufence setup condor
  assert_status 0
  assert_has $'\n'"USER_JOB_WRAPPER = $(realpath "$BUILD")/libexec/gpufence/condor-wrapper"$'\n'
  assert_has $'\nSTARTER_HIDE_GPU_DEVICES = False\n'
  assert_has 'next_wrapper = ["/opt/site/wrap"]'
  assert_has $'\nENVIRONMENT_FOR_AssignedGPUs = CUDA_VISIBLE_DEVICES'
  printf '%s\n' "$output" >>"$CONDOR_CONFIG"
  run gpufence setup condor
  assert_lacks next_wrapper
}
