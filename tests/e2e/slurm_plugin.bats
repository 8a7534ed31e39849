#!/usr/bin/env bats
# The Slurm plugin: steps, tasks and kinds of GPU. The guest runs this file too.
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

# Slurm's positions 0, 1, 2, 3 are GPUs 0, 1, 2, 3, but 2, 3, 0, 1 under ConstrainDevices.
# `step` runs in user1's job $JOB.
step() { as user1 srun --quiet --jobid "$JOB" "$@"; }
reports() { step "$@" sh -c "$REPORT"; }
each_task() { step "$@" sh -c "echo \$SLURM_PROCID \$($REPORT)" | sort; }
shell_in_job() { in_terminal user1 "srun --jobid $JOB --gres=gpu:0 --pty $1"; }
with_false_variables() {
  SLURM_JOB_GPUS=4,5 SLURM_STEP_GPUS=4,5 SLURM_GPUS_ON_NODE=2 CUDA_VISIBLE_DEVICES=4,5 ROCR_VISIBLE_DEVICES=4 "$@"
}

steps_and_tasks() {
  JOB=$(allocate user1 -n 4 --gres=gpu:2)
  assert_equal "$(reports -n 1 --exact --gres=gpu:1)" "$(fenced_to 0)"
  assert_equal "$(reports -n 1 --gres=none)" "$(fenced_to)"
  local both
  both=$(gpu_nodes 0 1)
  assert_equal "$(each_task -n 2 --gpu-bind=map_gpu:1,0)" "0 $both [1] $(gpu_uuid 1)"$'\n'"1 $both [0] $(gpu_uuid 0)"
  assert_equal "$(each_task -n 2 --gpu-bind=none)" "0 $(fenced_to 0 1)"$'\n'"1 $(fenced_to 0 1)"
  assert_equal "$(reports -n 20 --overcommit | uniq -c | xargs)" "20 $(fenced_to 0 1)"
  assert_equal "$(step -n 1 gpufence run -G 1 gpufence-probe)" "$(gpu_nodes 1)"
  assert_healthy step -n 1 gpufence doctor
  printf '#!/bin/sh\n%s >%s/epilog.saw\n' "$BUILD/bin/gpufence-probe" "$PWD" >epilog && chmod +x epilog
  step -n 1 --exact --gres=gpu:1 --task-epilog "$PWD/epilog" true
  assert_equal "$(<epilog.saw)" "$(gpu_nodes 0)"
  cancel_jobs
  await no_cgroups_left

  JOB=$(allocate user1 -n 2 --gpus-per-task=1)
  assert_equal "$(each_task -n 2 --gpus-per-task=1)" "0 $both [0] $(gpu_uuid 0)"$'\n'"1 $both [1] $(gpu_uuid 1)"
  assert_healthy step -n 2 --gpus-per-task=1 gpufence doctor
}
@test "a step gets its own GPUs; a bound task gets its own mask, and can open its peers' GPUs" {
  start_fenced_slurm
  run_story steps_and_tasks
}

make_nic() { mknod -m 666 /dev/nic0 c 240 0; }
has_one_job() { [ "$(squeue -h | wc -l)" = 1 ]; }
constrained_tasks() {
  JOB=$(allocate user1 -n 2 --gpus-per-task=1)
  assert_equal "$(step -n 1 gpufence-probe /dev/nic0 /dev/fuse)" fuse
  assert_equal "$(as user2 srun --quiet --gres=nic:1 gpufence-probe /dev/nic0 /dev/nvidia3)" nic0
  # Slurm closes each peer's /dev/nvidiaN, and knows nothing of its graphics nodes.
  local graphics
  graphics=$(gpu_nodes 2 3 | sed 's/ nvidia.*//')
  assert_equal "$(each_task -n 2 --gpus-per-task=1)" \
    "0 $graphics nvidia0 [0] $(gpu_uuid 2)"$'\n'"1 $graphics nvidia1 [0] $(gpu_uuid 3)"
  assert_healthy step -n 2 --gpus-per-task=1 gpufence doctor
  await has_one_job
  assert_equal "$(as user2 srun --quiet -n 12 --gres=gpu:1 sh -c "$REPORT" | uniq -c | xargs)" "12 $(fenced_to 0)"

  try shell_in_job "-n 1 gpufence-probe"
  assert_has "gpufence: this shell cannot open the GPUs of Slurm job $JOB"
  assert_has use_interactive_step
  assert_equal "${output##*$'\n'}" "$(gpu_nodes)"
  cancel_jobs
  await no_cgroups_left
}
@test "under ConstrainDevices, what Slurm denied stays denied, and a gpu:0 shell is told why" {
  BEFORE_SLURM=make_nic start_fenced_slurm --constrain --conf GresTypes=gpu,nic --node-gres gpu:8,nic:1 \
    --gres 'Name=gpu File=/dev/nvidia[0-7]' --gres 'Name=nic File=/dev/nic0'
  run_story constrained_tasks
}

allocation_shell() {
  JOB=$(allocate user1 -n 2 --gres=gpu:1)
  cat >shell <<END
$REPORT
srun -n 1 --overlap --gres=none sh -c '$REPORT'
gpufence doctor >/dev/null && gpufence job --json | jq -r '.gpus[]'
END
  assert_equal "$(shell_in_job "-n 1 sh $PWD/shell")" "$(fenced_to 0 && fenced_to && gpu_uuid 0)"
  # Without --overlap a step starts only if the shell has not used up the GPU.
  assert_equal "$(shell_in_job "-n 1 --exact srun -n 1 --exact --immediate=30 --gres=gpu:1 gpufence-probe")" "$(gpu_nodes 0)"
  set_config '[slurm]' 'allocation_shell = false'
  assert_equal "$(shell_in_job "-n 1 gpufence-probe")" "$(gpu_nodes)"
}
# bats test_tags=host-only
@test "a gpu:0 shell gets the allocation's GPU without using it up, unless the site says no" {
  need jq
  start_fenced_slurm
  run_story allocation_shell
}

false_variables() {
  JOB=$(allocate user1 --gres=gpu:1)
  assert_equal "$(with_false_variables reports)" "$(fenced_to 0)"
  assert_equal "$(with_false_variables reports --gres=none)" "$(fenced_to)"
  assert_equal "$(with_false_variables as user2 srun --quiet sh -c "$REPORT; printenv ROCR_VISIBLE_DEVICES || true")" "$(fenced_to)"

  as user1 sh -c 'mkdir own && cp /etc/slurm/*.conf own && echo "Name=gpu File=/dev/nvidia[7,0-5]" >own/gres.conf'
  assert_equal "$(SLURM_CONF=$LAB/home/user1/own/slurm.conf reports)" "$(fenced_to 0)"
  with_false_variables as user1 sbatch --quiet --gres=gpu:1 -o one --wrap "$REPORT"
  await test -s "$LAB/home/user1/one"
  assert_equal "$(<"$LAB/home/user1/one")" "$(fenced_to 1)"

  # A job from before the installation has no record to hold its variables to.
  rm /run/gpufence/holds/slurm-"$JOB".json
  assert_equal "$(with_false_variables reports)" "$(fenced_to 0)"
  assert_equal "$(with_false_variables reports --gres=none)" "$(fenced_to)"
  [[ $(srun --help) == *external-launcher* ]] || return 0
  # This is how mpirun starts its daemons. Slurm leaves SLURM_STEP_GPUS alone there.
  assert_equal "$(with_false_variables reports --external-launcher)" "$(fenced_to)"
  assert_equal "$(reports --external-launcher)" "$(fenced_to 0)"
  JOB=$(allocate user1 --gres=gpu:2)
  mapfile -t gpus < <(gpus_of_job "$JOB")
  assert_equal "$(reports --external-launcher)" "$(fenced_to "${gpus[@]}")"
}
@test "false variables and a false slurm.conf of the user's own gain nothing" {
  start_fenced_slurm
  run_story false_variables
}

no_gpu_type() {
  JOB=$(allocate user1)
  set_config 'mode = "off"'
  assert_equal "$(with_false_variables step printenv SLURM_STEP_GPUS)" 4,5
  set_config
  assert_equal "$(with_false_variables reports)" "$(fenced_to)"
  JOB=$(allocate user1)
  assert_equal "$(with_false_variables reports)" "$(fenced_to)"
}
# bats test_tags=host-only
@test "where GresTypes has no gpu, Slurm lets false variables through, and they still gain nothing" {
  start_fenced_slurm --conf GresTypes=nic --node-gres nic:1 --gres 'Name=nic Count=1'
  run_story no_gpu_type
}

two_nodes() {
  allocate user2 -w node2 --gres=gpu:2 >/dev/null
  JOB=$(allocate user1 -N 2 --gres=gpu:1)
  assert_equal "$(each_task -N 2)" "0 $(fenced_to 0)"$'\n'"1 $(fenced_to 2)"
  assert_equal "$(shell_in_job "-N 1 -n 1 -w node2 gpufence-probe")" "$(gpu_nodes 2)"
  assert_healthy step -N 2 gpufence doctor
  cancel_jobs
  await no_records
}
# bats test_tags=host-only
@test "a job on two nodes gets each node's own GPUs" {
  start_fenced_slurm --slurmd "node1 node2"
  run_story two_nodes
}

shards() {
  local first second
  first=$(allocate user1 --gres=shard:2)
  second=$(allocate user1 --gres=shard:1)
  assert_equal "$(JOB=$first reports)" "$(fenced_to 2)"
  assert_equal "$(JOB=$second reports)" "$(fenced_to 3)"
  assert_equal "$(as user2 srun --quiet --gres=shard:1 sh -c "$REPORT")" "$(fenced_to 3)"
  assert_equal "$(as user1 gpufence run --job "$second" gpufence-probe)" "$(gpu_nodes 3)"
  JOB=$second assert_healthy step gpufence doctor
}
@test "jobs with shards get the GPU that they share" {
  start_fenced_slurm --conf GresTypes=gpu,shard --node-gres gpu:2,shard:4 \
    --gres 'Name=gpu File=/dev/nvidia[0-1]' --gres 'Name=shard Count=4'
  run_story shards
}

# The first three instances have the GPU instance ids 7, 8 and 9.
mig_files() { echo "Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap$((3 + 9 * $1)),/dev/nvidia-caps/nvidia-cap$((4 + 9 * $1))"; }
mig_uuid() { grep -o 'MIG-[0-9a-f-]*' "$SOURCE/sim/nodes/mig.json" | sed -n "$1p"; }
mig_instances() {
  allocate user2 --gres=gpu:1 >/dev/null
  JOB=$(allocate user1 --gres=gpu:2)
  local report='echo $(gpufence-probe /dev/nvidia0 /dev/nvidia-caps/nvidia-cap[6-9]?) $CUDA_VISIBLE_DEVICES' both
  both="$(mig_uuid 2),$(mig_uuid 3)"
  assert_equal "$(step sh -c "$report")" "$(echo nvidia-caps/nvidia-cap{75,76,84,85}) nvidia0 $both"
  assert_healthy step gpufence doctor
  # The prolog has asked NVML, and no task asks again.
  echo 'init hang' >>/run/gpufence-sim/nvml
  assert_equal "$(step --gres=gpu:1 sh -c "$report; printenv GPUFENCE_GPUS")" \
    "$(echo nvidia-caps/nvidia-cap{75,76}) nvidia0 0"$'\n'"$(mig_uuid 2)"
}
# bats test_tags=host-only
@test "a job gets its MIG instances, by UUID, and no others" {
  NODE=mig start_fenced_slurm --node-gres gpu:3 --gres "$(mig_files 7 && mig_files 8 && mig_files 9)"
  run_story mig_instances
}
