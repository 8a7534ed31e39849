#!/usr/bin/env bats
# The real Podman, rootful and rootless. A simulated node's cgroups are too bare for a container's own cgroup,
# so those stories, and Docker's, are in tests/guest/containers.bats.
# shellcheck disable=SC2016,SC2154 # single quotes are for the shell in the container; `try` sets output
load lib/common
load lib/node
load lib/fences
load lib/images
load lib/podman
load lib/slurm
load lib/doctor
load lib/leases

setup() { need_podman; }
setup_file() {
  ! would_skip setup || return 0
  start_node --cgroup "$(slurm_cgroup)" && start_podman root user1 && on_node write_cdi
}
teardown_file() { stop_node; }

in_container() { gpu_nodes "$@" | sed 's|dri/card0 ||'; }
has_container() { [ -n "$(as "$1" podman ps --quiet)" ]; }

all_means_the_jobs() {
  enter_job 2 3
  local report='gpufence-probe; cuda-probe; echo $CUDA_VISIBLE_DEVICES $GPUFENCE_FENCE'
  try as "$1" podman run --rm --cgroups=disabled --device nvidia.com/gpu=all cuda gpufence-probe
  assert_output "$(in_container 0 1 2 3 4 5 6 7)"

  try as "$1" gpufence container podman run --rm --device nvidia.com/gpu=all cuda sh -c "$report"
  assert_output "$(printf '%s\n' "$(in_container 2 3)" "nvidia0 nvidia1" "0,1 $2")"
  CUDA_VISIBLE_DEVICES=3 try as "$1" gpufence container podman container run --rm --gpus device=3 \
    -ie CUDA_VISIBLE_DEVICES=3 cuda sh -c "$report"
  assert_output "$(printf '%s\n' "$(in_container 3)" nvidia1 "0 $2")"
  assert_healthy as "$1" gpufence container podman run --rm -v "$BUILD/bin:/opt" cuda /opt/gpufence doctor
}

@test "rootful: all GPUs means the job's, with the driver, through CDI" {
  run_story all_means_the_jobs root "cgroup$(slurm_cgroup | tr -d v)"
}
@test "rootless: the same" { run_story all_means_the_jobs user1 namespace; }

privileged() {
  enter_job 2
  try podman run --rm --cgroups=disabled --privileged cuda gpufence-probe
  assert_output "$(all_gpu_nodes)"
  try gpufence container podman run --rm --privileged cuda gpufence-probe
  assert_output "$(gpu_nodes 2)"

  try gpufence container podman run --rm --privileged --memory 1g cuda gpufence-probe
  assert_status 125
  assert_has "'--privileged' would give the container every GPU"
  try as user1 gpufence container podman run --rm --privileged cuda gpufence-probe
  assert_status 125
  assert_has "'--privileged' would give the container every GPU"
}

@test "--privileged is allowed where the container stays in the fence, and refused where it would not" {
  run_story privileged
}

refusals() {
  enter_job 2 3
  local options
  for options in "--device /dev/nvidia7" "--device /dev/dri" "--device /dev/../dev/nvidia7" \
    "--device nvidia.com/gpu=5" "-v /dev:/dev" "--mount type=bind,src=/dev/dri,dst=/dev/dri" "-e NVIDIA_VISIBLE_DEVICES=0"; do
    # shellcheck disable=SC2086 # two words
    try as user1 gpufence container podman run --rm $options cuda echo COMMAND RAN
    assert_status 125
    assert_has "gpufence: '$options'"
    assert_lacks "COMMAND RAN"
  done
  try as user1 gpufence container podman create cuda true
  assert_status 125
  assert_has "start the container with 'podman run'"
  try as user1 gpufence run gpufence container podman run cuda true
  assert_has "rootless Podman cannot work inside the namespace fence"
  try as user1 gpufence container podman images --format '{{.Repository}}'
  assert_output localhost/cuda
}

@test "every way of asking for someone else's GPU is refused" { run_story refusals; }

no_toolkit() {
  mv /etc/cdi /etc/cdi.away
  enter_job 2
  try as user1 gpufence container podman run --rm cuda sh -c 'gpufence-probe; ls /dev/nvidiactl; exit 42'
  mv /etc/cdi.away /etc/cdi
  assert_status 42
  assert_has "but not the driver's libraries"
  assert_has $'\n'"$(in_container 2)"$'\n/dev/nvidiactl'
}

@test "without NVIDIA's toolkit the nodes are given, with a warning, and the exit status passes through" {
  run_story no_toolkit
}

pasted_line() {
  enter_job 2 3
  local line
  line=$(as user1 gpufence container --dry-run -G 3 podman run --rm cuda sh -c 'cuda-probe; echo "$0"' "it's \$HOME")
  try as user1 sh -c "$line"
  assert_output "nvidia1"$'\n'"it's \$HOME"
}

@test "the line of --dry-run does the same when it is pasted" { run_story pasted_line; }

detached_lease() {
  # As after a reboot: the launch is then the first to need Podman's pause process, which stays for good.
  as user1 podman system migrate
  as user1 gpufence container -G 4 podman run --detach --rm --name worker cuda sleep 600 >/dev/null
  is_busy -G 4
  as user1 podman kill worker >/dev/null
  await is_free -G 4
}

@test "a detached container keeps its lease until it stops" { run_story detached_lease; }

has_sleeper() { pgrep -f "^sleep $1" >/dev/null; }
has_no_sleeper() { ! has_sleeper "$1"; }

# A scheduler would kill the watcher like this. With --cgroups, gpufence does not keep the container in the job.
killed_outright() {
  enter_job 2
  local options=(run --detach --rm --cgroups=no-conmon)
  as user1 podman "${options[@]}" --name stray cuda sleep 601 >/dev/null
  as user1 gpufence container podman "${options[@]}" cuda sleep 602 >/dev/null
  has_sleeper 602
  kill -KILL -- "-$(pgrep --newest -x gpufence-watch)"
  await has_no_sleeper 602
  has_sleeper 601
  as user1 podman kill stray >/dev/null
}

@test "a container outside the job's cgroup ends when the job's processes are killed outright" {
  need catatonit
  run_story killed_outright
}

ends_with_the_job() {
  as user1 srun --gres=gpu:1 gpufence container podman run --detach --rm cuda sleep 600 >/dev/null
  await has_no_sleeper 600

  # salloc's shell is no part of the job, so nothing there is killed when the job ends.
  as user1 salloc --quiet --gres=gpu:1 podman run --detach --rm --name plain --stop-timeout 0 cuda sleep 600 >/dev/null
  has_container user1
  as user1 podman stop plain >/dev/null
  as user1 salloc --quiet --gres=gpu:1 sh -c \
    'gpufence container podman run --detach --rm --stop-timeout 0 cuda sleep 600 && podman ps --quiet | grep -q .' >/dev/null
  await has_no_sleeper 600
}

@test "under Slurm a detached container ends with the job" {
  start_slurm
  run_story ends_with_the_job
}
