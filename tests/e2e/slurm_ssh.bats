#!/usr/bin/env bats
# ssh logins to a Slurm node, through a real sshd. The guest runs this file too.
# shellcheck disable=SC2016,SC2153,SC2154,SC2030,SC2031,SC2317 # quoted commands and most functions run on the node
load lib/common
load lib/node
load lib/slurm
load lib/slurm-modules
load lib/doctor

teardown() {
  print_slurm_logs
  stop_node
}

login() { as "$1" ssh -n "${HOST:-unadopted}" "${2:-$REPORT}"; }
shell_login() { as "$1" ssh -tt unadopted <<<exit 2>&1; }
unfenced() { echo "$(gpu_nodes 0 1 2 3 4 5 6 7) [unset] unset"; }

which_job() {
  assert_equal "$(login user1)" "$(fenced_to)"
  try shell_login user1
  assert_has "gpufence: you have no job on this node, so this login has no GPU"

  # These jobs have run no step, so the prolog has not seen them.
  local first second
  first=$(allocate user1 --gres=gpu:1)
  second=$(allocate user1 --gres=gpu:2)
  assert_equal "$(login user1)" "$(fenced_to 1 2)"
  assert_equal "$(login user2)" "$(fenced_to)"
  try shell_login user1
  assert_has "gpufence: this login joined Slurm job $second, with 2 GPUs"
  assert_has "your jobs here: $first, $second"
  assert_equal "$(as user1 ssh -n -o "SetEnv=SLURM_JOB_ID=$first CUDA_VISIBLE_DEVICES=7" unadopted "$REPORT")" "$(fenced_to 1 2)"
  assert_equal "$(login user1 'gpufence run -G 1 gpufence-probe')" "$(gpu_nodes 2)"
  assert_healthy login user1 'gpufence doctor'
  assert_healthy login user2 'gpufence doctor'

  local without_gpu
  without_gpu=$(allocate user1)
  assert_equal "$(login user1)" "$(fenced_to 1 2)"
  try shell_login user1
  assert_has "gpufence: this login joined Slurm job $second, with 2 GPUs"
  assert_has "your jobs here: $first, $second, $without_gpu; for a shell in another: srun --jobid ID --overlap --pty bash"

  head -c 100000 /dev/urandom >data
  try as user1 sh -ec "scp -q $PWD/data unadopted:a; scp -qO unadopted:a b; rsync b unadopted:c
    echo 'get c d' | sftp -q -b - unadopted >/dev/null; cmp d $PWD/data"
  assert_status 0
  assert_output ''
}
# bats test_tags=host-only
@test "a login joins the newest job that has GPUs and is told so; with no job it has no GPU; file transfers are untouched" {
  need rsync scp sftp
  start_fenced_slurm --ssh --conf PrologFlags=
  run_story which_job
}

# watch_from USER: a login that stays, and looks each time that `look` asks.
watch_from() {
  mkfifo -m 666 ask answer
  login "$1" "while read -r _ <$PWD/ask; do gpufence-probe >$PWD/answer; done" &>/dev/null &
}
look() { timeout "${AWAIT_SECONDS:-60}" sh -c 'echo >ask; cat answer'; }
job_end() {
  start_syslog
  local job
  job=$(allocate user1 --gres=gpu:1)
  watch_from user1
  assert_equal "$(look)" "$(gpu_nodes 0)"
  cancel_jobs
  assert_equal "$(look)" "$(gpu_nodes)"
  rm ask answer

  # The next job's epilog is missed.
  job=$(allocate user1 --gres=gpu:1)
  as user1 srun --quiet --jobid "$job" true
  watch_from user1
  assert_equal "$(look)" "$(gpu_nodes 0)"
  mv "$PREFIX/lib/gpufence/libgpufence_slurm.so" .
  cancel_jobs
  mv libgpufence_slurm.so "$PREFIX/lib/gpufence"
  test -e "/run/gpufence/holds/slurm-$job.json"
  assert_equal "$(login user1)" "$(fenced_to)"
  try as user1 gpufence job
  assert_status 1
  assert_equal "$(as user2 srun --quiet --gres=gpu:1 gpufence-probe)" "$(gpu_nodes 0)"
  assert_equal "$(look)" "$(gpu_nodes)"
  await logged "Slurm job $job ended without its epilog"
  await no_records
}
@test "when a job ends its logins lose its GPUs, and a record that outlives its job grants nothing" {
  start_fenced_slurm --ssh --conf PrologFlags=
  run_story job_end
}

exemptions_and_faults() {
  start_syslog
  hold_job user1 --gres=gpu:1 >/dev/null
  assert_equal "$(ssh -n unadopted "$REPORT")" "$(unfenced)"
  echo 'operators:x:61100:user3' >>/etc/group
  set_config '[ssh]' 'exempt_group = "operators"'
  assert_equal "$(login user3)" "$(unfenced)"
  assert_equal "$(login user1)" "$(fenced_to 0)"

  set_config 'mode = "report"'
  assert_equal "$(login user1)" "$(unfenced)"
  await logged "report: login of user1 (Slurm job 1) keeps 0 (GPU-24a2cfec); would close /dev/nvidia3 "
  set_config 'mode = "off"'
  assert_equal "$(login user1)" "$(unfenced)"
  set_config

  # With no controller to ask, a job that has a step is still known.
  mkdir broken && printf '#!/bin/sh\necho Unable to contact slurm controller >&2; exit 1\n' >broken/squeue && chmod +x broken/squeue
  sed -i "s|pam_gpufence.so|& slurm_bin=$PWD/broken|" /etc/pam.d/sshd
  assert_equal "$(login user1)" "$(fenced_to 0)"
  assert_equal "$(login user2)" "$(fenced_to)"
  try shell_login user2
  assert_has "this login has no GPU, as its job is unknown: squeue failed: Unable to contact"

  mount -t tmpfs tmpfs /sys/fs/cgroup
  try login user1 'echo COMMAND RAN'
  assert_has "gpufence: this login is refused, as its GPUs cannot be fenced"
  assert_lacks "COMMAND RAN"
  assert_equal "$(ssh -n unadopted echo root is in)" "root is in"
  rm -r "$PREFIX"
  assert_equal "$(login user1)" "$(unfenced)"
  umount /sys/fs/cgroup
}
# bats test_tags=host-only
@test "root and the exempt group are left alone, and no fault or removal locks root out" {
  start_fenced_slurm --ssh --conf PrologFlags=
  run_story exemptions_and_faults
}

broken_helper() {
  local helper=$PREFIX/libexec/gpufence/login-helper fault
  local -A said=(['exec sleep 1000']='no answer in time' ['kill -SEGV $$']='signal 11' ['exit 0']='no verdict' [missing]='not found')
  echo 'operators:x:61100:user3' >>/etc/group
  sed -i 's|pam_gpufence.so|& timeout=1|' /etc/pam.d/sshd
  for fault in "${!said[@]}"; do
    rm -f "$helper"
    [ "$fault" = missing ] || { printf '#!/bin/sh\n%s\n' "$fault" >"$helper" && chmod 755 "$helper"; }
    set_config '[ssh]' 'exempt_group = "operators"'
    try login user1 'echo COMMAND RAN'
    assert_has "gpufence: this login is refused"
    assert_has "${said[$fault]}"
    assert_lacks "COMMAND RAN"
    assert_equal "$(ssh -n unadopted "$REPORT")" "$(unfenced)"
    assert_equal "$(login user3)" "$(unfenced)"
    set_config 'mode = "off"'
    assert_equal "$(login user1)" "$(unfenced)"
  done
  rm -f "$helper"
  try gpufence doctor --node
  assert_has "login-helper is missing [pam-module]"
}
# bats test_tags=host-only
@test "a helper that hangs, crashes or is missing refuses a user, but not root or the exempt group" {
  start_fenced_slurm --ssh --conf PrologFlags=
  run_story broken_helper
}

sshd_descriptors() { find "/proc/$(pgrep --newest --uid root --full '^sshd.*: user1 \[priv')/fd" -type l -printf '%l\n' | sed 's/:.*//' | sort | xargs; }
descriptors_during_login() {
  rm -f ask answer
  watch_from user1
  look >/dev/null
  sshd_descriptors
}
older_job() {
  local job without
  job=$(hold_job user1 --gres=gpu:1 --job-name=train)
  assert_equal "$(HOST=gpunode login user1)" "$(unfenced)"
  without=$(descriptors_during_login)
  [[ $without == *socket* ]]
  set_up_gpufence
  assert_equal "$(descriptors_during_login)" "$without"
  assert_equal "$(HOST=gpunode login user1)" "$(fenced_to 0)"
  assert_equal "$(login user1)" "$(fenced_to 0)"
  HOST=gpunode assert_healthy login user1 'gpufence doctor'
  assert_equal "$(as user1 srun --quiet --jobid "$job" --overlap sh -c "$REPORT")" "$(fenced_to 0)"

  # scontrol prints a job's name as it is.
  allocate user2 --gres=gpu:1 --job-name=$'x\n     Nodes=gpunode CPU_IDs=0 Mem=0 GRES=gpu:8(IDX:0-7)\n' >/dev/null
  await compgen -G '/run/gpufence/holds/*' >/dev/null
  rm /run/gpufence/holds/*
  assert_equal "$(login user2)" "$(fenced_to)"
}
@test "a job from before the installation keeps its GPUs and its ssh access; sshd is left no descriptor" {
  start_plain_slurm --ssh
  run_story older_job
}

no_administrator() {
  local job uuids='gpufence job --json | jq -r ".gpus | join(\",\")"'
  job=$(allocate user1 --gres=gpu:1)
  assert_equal "$(login user1)" "$(unfenced)"
  assert_equal "$(login user1 "$uuids; eval \"\$(gpufence env)\"; echo \$CUDA_VISIBLE_DEVICES; gpufence run gpufence-probe")" \
    "$(gpu_uuid 0 && echo 0 && gpu_nodes 0)"
  assert_equal "$(in_terminal user1 "srun --jobid $job --gres=gpu:0 --pty gpufence run gpufence-probe")" "$(gpu_nodes 0)"
  assert_healthy login user1 'gpufence run gpufence doctor'

  # Asked for an array's own id, scontrol lists every member.
  as user1 sbatch --quiet --array=1-2 --gres=gpu:1 -o /dev/null --wrap 'exec sleep infinity'
  running() { [ "$(squeue -h -t RUNNING | wc -l)" = 3 ]; }
  await running
  try login user1 'gpufence run true'
  assert_has "you have 3 Slurm jobs on this node: 1, 2, 3"
  assert_equal "$(login user1 'for job in 1 3 2; do gpufence run --job $job gpufence-probe; done')" \
    "$(gpu_nodes 0 && gpu_nodes 1 && gpu_nodes 2)"
}
# bats test_tags=host-only
@test "with no administrator, env, run and job find the job from a login and from a gpu:0 shell" {
  need jq
  start_plain_slurm --ssh --conf PrologFlags=
  run_story no_administrator
}
