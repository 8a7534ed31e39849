#!/usr/bin/env bats
# A user under a real Slurm whose administrator has installed nothing.
# shellcheck disable=SC2016,SC2154 # commands in quotes are for the job's shell; `try` sets output
load lib/common
load lib/node
load lib/slurm
load lib/fences
load lib/doctor

setup() {
  need jq
  need_slurm
  start_node --cgroup "$(slurm_cgroup)"
}

teardown() {
  print_slurm_logs
  stop_node
}

# Slurm's default list is in the order of the minors, so under ConstrainDevices its positions 0 to 3 are GPUs 2, 3, 0, 1.
in_job() { as user1 srun --quiet "$@"; }
mask_from_env() { in_job "$@" sh -c 'eval "$(gpufence env)"; echo "[${CUDA_VISIBLE_DEVICES-unset}] $GPUFENCE_GPUS"'; }

# two_jobs_at_once [WRAPPER...]: each job reports only when the other is running too.
two_jobs_at_once() {
  local report='touch "$TMPDIR/$USER.up"; until [ -e "$TMPDIR/user1.up" ] && [ -e "$TMPDIR/user2.up" ]; do sleep 0.05; done
    echo "$CUDA_VISIBLE_DEVICES"; gpufence-probe; CUDA_VISIBLE_DEVICES=0,1,2,3,4,5,6,7 gpufence-probe' first
  rm -f user?.up
  await no_jobs
  as user1 timeout 60 srun --quiet --gres=gpu:1 "$@" sh -c "$report" >user1.saw &
  first=$!
  await test -e user1.up
  as user2 timeout 60 srun --quiet --gres=gpu:1 "$@" sh -c "$report" >user2.saw
  wait $first
}

two_users() {
  two_jobs_at_once
  assert_equal "$(<user1.saw)" "$(echo 0 && all_gpu_nodes && all_gpu_nodes)"
  assert_equal "$(<user2.saw)" "$(echo 1 && all_gpu_nodes && all_gpu_nodes)"
  two_jobs_at_once gpufence run
  assert_equal "$(<user1.saw)" "$(echo 0 && gpu_nodes 0 && gpu_nodes 0)"
  assert_equal "$(<user2.saw)" "$(echo 0 && gpu_nodes 1 && gpu_nodes 1)"
  assert_healthy in_job --gres=gpu:1 gpufence run gpufence doctor
}
@test "two users' jobs each open all eight GPUs; under gpufence run, only their own, as device 0" {
  start_slurm
  run_story two_users
}

without_constraint() {
  assert_equal "$(mask_from_env --gres=gpu:2)" "[0,1] $(gpu_uuid 0),$(gpu_uuid 1)"
  await no_jobs
  assert_equal "$(in_job --gres=gpu:1 gpufence job --json | jq -c '[.scheduler, (.job_id | tostring), .gpus]')" \
    "[\"slurm\",\"2\",[\"$(gpu_uuid 0)\"]]"
  await no_jobs
  assert_equal "$(in_job --gres=gpu:2 gpufence run -G 1 gpufence-probe)" "$(gpu_nodes 1)"
  await no_jobs
  try in_job --gres=gpu:1 gpufence run -G 5 echo COMMAND RAN
  assert_status 125
  assert_has "GPU 5 (GPU-75da7cd5) is not part of Slurm job 4"
  assert_lacks "COMMAND RAN"
  await no_jobs
  as user1 sbatch --quiet --gres=gpu:3 -o batch --wrap 'gpufence run gpufence-probe; srun --gres=gpu:1 gpufence run gpufence-probe'
  await no_jobs
  assert_equal "$(<"$LAB/home/user1/batch")" "$(gpu_nodes 0 1 2 && gpu_nodes 0)"
}
@test "run, env and job find the GPUs of a step and of a batch script" {
  start_slurm
  run_story without_constraint
}

no_gpu() {
  assert_equal "$(in_job gpufence-probe /dev/dri/renderD135)" dri/renderD135
  assert_equal "$(in_job gpufence run gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(mask_from_env)" "[] "
  # Slurm lets this stale variable through to a step.
  assert_equal "$(SLURM_JOB_GPUS=0 in_job gpufence run gpufence-probe)" "$(gpu_nodes)"
}
@test "a job that was given no GPU gets none" {
  start_slurm
  run_story no_gpu
}

with_constraint() {
  as user2 salloc --quiet --no-shell --gres=gpu:2
  assert_equal "$(in_job --gres=gpu:1 gpufence-probe /dev/nvidia? /dev/dri/renderD135)" "dri/renderD135 nvidia2"
  await only_one_job
  assert_equal "$(in_job --gres=gpu:1 gpufence run gpufence-probe)" "$(gpu_nodes 0)"
  await only_one_job
  assert_equal "$(mask_from_env --gres=gpu:2)" "[0,1] $(gpu_uuid 0),$(gpu_uuid 1)"
  await only_one_job
  assert_equal "$(in_job -n 2 --gpus-per-task=1 gpufence run gpufence-probe | sort)" \
    "$({ gpu_nodes 0 && gpu_nodes 1; } | sort)"
  no_gpu
}
only_one_job() { [ "$(squeue -h | wc -l)" = 1 ]; }
@test "ConstrainDevices leaves the graphics nodes open; gpufence run closes them" {
  start_slurm --constrain
  run_story with_constraint
}

# second_position INDEX MASK: the GPU at Slurm's position 1, and the mask that names it without our fence.
second_position() {
  as user2 salloc --quiet --no-shell --gres=gpu:1
  assert_equal "$(in_job --gres=gpu:1 gpufence run gpufence-probe)" "$(gpu_nodes "$1")"
  await only_one_job
  assert_equal "$(mask_from_env --gres=gpu:1)" "[$2] $(gpu_uuid "$1")"
}
@test "gres.conf need not start at /dev/nvidia0" {
  start_slurm --node-gres gpu:4 --gres 'Name=gpu File=/dev/nvidia[4-7]'
  run_story second_position 7 7
}
@test "under ConstrainDevices, GPUs that gres.conf leaves out are closed too" {
  start_slurm --constrain --node-gres gpu:4 --gres 'Name=gpu File=/dev/nvidia[4-7]'
  run_story second_position 7 4
}
@test "gres.conf may be out of order" {
  start_slurm --node-gres gpu:3 --gres "$(printf 'Name=gpu File=/dev/nvidia%s\n' 3 6 0)"
  run_story second_position 4 4
}
@test "under ConstrainDevices, gres.conf may be out of order" {
  start_slurm --constrain --node-gres gpu:3 --gres "$(printf 'Name=gpu File=/dev/nvidia%s\n' 3 6 0)"
  run_story second_position 4 2
}

detached_in_job() {
  try in_job --gres=gpu:2 sh -c 'gpufence run -d -g 1 --name half sh -c "gpufence-probe; exec sleep 1000"
    whole=$(gpufence run -d gpufence-probe); gpufence logs -f $whole >whole; gpufence run gpufence-probe >plain
    until gpufence logs half | grep nvidia >half; do sleep 0.05; done
    gpufence cancel half && gpufence run -g 2 --wait 0 true'
  assert_status 0
  assert_has "this run will not outlast Slurm job"
  cd "$LAB/home/user1" || return
  assert_equal "$(<whole)" "$(<plain)"
  assert_equal "$(grep -o nvidia whole | wc -l) $(grep -o nvidia half | wc -l)" "2 1"
}
@test "a detached run in a job has the job's GPUs, or its share of them" {
  start_slurm
  run_story detached_in_job
}
