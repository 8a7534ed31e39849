#!/usr/bin/env bats
# Running a cluster with the Slurm plugin: modes, faults, restarts and upgrades. The guest runs this file too.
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

step() { as user1 srun --quiet --jobid "$JOB" "$@"; }
reports() { step "$@" sh -c "$REPORT"; }
unfenced() { echo "$(gpu_nodes 0 1 2 3 4 5 6 7) [0] unset"; }

modes() {
  start_syslog
  set_config 'mode = "report"'
  JOB=$(allocate user1 --gres=gpu:1)
  assert_equal "$(reports)" "$(unfenced)"
  await logged "report: Slurm step $JOB.0 of user1 keeps 0 (GPU-24a2cfec); would close /dev/nvidia3 "
  set_config 'mode = "enforce"'
  assert_equal "$(reports)" "$(fenced_to 0)"
  set_config 'mode = "off"'
  assert_equal "$(reports)" "$(unfenced)"
  set_config 'mode = off!'
  assert_equal "$(reports)" "$(unfenced)"
  set_config 'mode = "enforce"'
  assert_equal "$(reports)" "$(fenced_to 0)"
  set_config 'mode = off!'
  assert_equal "$(reports)" "$(fenced_to 0)"
  await logged /etc/gpufence/config.toml
  set_config '[containers]' 'driver_libraries = true'
  assert_equal "$(step printenv APPTAINER_NV)" 1
}
# bats test_tags=host-only
@test "report and off change nothing, with no restart; a broken config.toml lifts no fence" {
  start_fenced_slurm
  run_story modes
}

cannot_fence() {
  start_syslog
  echo 'Name=gpu File=/dev/nvidia[0-' >/etc/slurm/gres.conf
  try as user1 srun --gres=gpu:1 echo TASK RAN
  assert_status 125
  assert_has "gpufence: this task was not started, as its GPUs on gpunode cannot be fenced"
  assert_has gres.conf
  assert_lacks "TASK RAN"
  await logged "prolog of Slurm job 1"
  as user1 sbatch --quiet --gres=gpu:1 -o batch --wrap 'echo TASK RAN'
  await no_jobs
  try cat "$LAB/home/user1/batch"
  assert_has "cannot be fenced"
  assert_lacks "TASK RAN"
  [[ $(scontrol show job 2) == *JobState=FAILED* ]]
  assert_equal "$(as user1 srun --quiet sh -c "$REPORT")" "$(fenced_to)"

  # A new file: an epilog that is still running has the old one mapped.
  install /dev/null "$PREFIX/lib/gpufence/libgpufence_slurm.so"
  try as user1 srun echo TASK RAN
  assert_status 125
  assert_has libgpufence_slurm.so
  await no_jobs
  node_is_in_service
}
@test "a task that cannot be fenced fails with the reason, and the node is not drained" {
  start_fenced_slurm
  run_story cannot_fence
}

# The job looks again each time that it is signalled.
life_of_a_job() {
  local home=$LAB/home/user1
  printf '#!/bin/bash\nlook() { %s >>looks; }\ntrap look USR1\nlook\nsetsid sleep infinity &\nwhile :; do wait; done\n' "$REPORT" >job
  has_looked() { [ "$(wc -l <"$home/looks")" = "$1" ]; } 2>/dev/null
  JOB=$(as user1 sbatch --parsable --requeue --gres=gpu:1 "$PWD/job")
  await has_looked 1
  restart_slurmd
  scancel --batch --signal USR1 "$JOB"
  await has_looked 2
  assert_equal "$(reports --overlap)" "$(fenced_to 0)"
  assert_healthy step --overlap gpufence doctor
  [[ $(sstat --noheader --parsable2 --format MaxRSS --jobs "$JOB.batch") == [1-9]* ]]

  scontrol requeuehold "$JOB"
  await job_is "$JOB" PENDING
  await no_records
  allocate user2 --gres=gpu:1 >/dev/null
  sleep 2 # slurmd refuses a launch in the same second in which it killed the job
  scontrol update job "$JOB" StartTime=now
  scontrol release "$JOB"
  await has_looked 3
  assert_equal "$(<"$home/looks")" "$(fenced_to 0 && fenced_to 0 && fenced_to 1)"
  cancel_jobs
  await no_cgroups_left
  no_records
  try pgrep --uid user1 --runstates R,S,D,T
  assert_output ''
  node_is_in_service
}
# bats test_tags=host-only
@test "a job keeps its fence when slurmd restarts; signals, accounting, requeue and clean-up work" {
  need sstat
  start_fenced_slurm --conf JobAcctGatherType=jobacct_gather/linux --conf AuthInfo=cred_expire=5
  run_story life_of_a_job
}

requests() { sdiag | sed -n 's/^\s*\([A-Z_]*\) *( *[0-9]*) count:\([0-9]*\).*/\1 \2/p' | grep -Ev 'STATS|PING|REGISTRATION|STEP_COMPLETE' | sort; }
quiet_start() {
  local without
  JOB=$(allocate user1 --gres=gpu:1)
  step true
  set_config 'mode = "off"'
  sdiag --reset >/dev/null
  step true
  without=$(requests)
  [[ $without == *REQUEST_JOB_STEP_CREATE* ]]
  set_config
  sdiag --reset >/dev/null
  assert_equal "$(reports)" "$(fenced_to 0)"
  assert_equal "$(requests)" "$without"

  assert_equal "$(step ls /proc/self/fd | xargs)" "0 1 2 3"
  step sh -c 'echo $PPID >stepd; exec sleep infinity' &>/dev/null &
  await test -s "$LAB/home/user1/stepd"
  try cat "/proc/$(<"$LAB/home/user1/stepd")/maps" "/proc/$(</run/slurmd-gpunode.pid)/maps"
  assert_has spank_gpufence.so
  assert_lacks libgpufence_slurm.so
}
# bats test_tags=host-only
@test "a task start asks slurmctld nothing, and leaves nothing in the task or the daemons" {
  need sdiag
  start_fenced_slurm
  run_story quiet_start
}

# bats test_tags=host-only
@test "the modules export only their entry points, and need no C++ runtime" {
  local folder=$BUILD/lib/gpufence
  need nm readelf "$folder/spank_gpufence.so" "$folder/pam_gpufence.so"
  exports() { nm -D --defined-only --format=just-symbols "$folder/$1" | LC_ALL=C sort | xargs; }
  assert_equal "$(exports pam_gpufence.so)" "pam_sm_close_session pam_sm_open_session"
  assert_equal "$(exports libgpufence_slurm.so)" gpufence_slurm_v1
  assert_equal "$(exports spank_gpufence.so)" \
    "init $(echo plugin_{name,type,version} slurm_spank_{job_epilog,job_prolog,task_init,task_init_privileged}) spank_plugin_version"
  run readelf --dynamic "$folder"/{spank_gpufence,libgpufence_slurm,pam_gpufence}.so
  assert_has libc.so
  assert_lacks libstdc++
  assert_lacks libgcc
}

upgrade() {
  local builder=$PREFIX/libexec/gpufence/build-slurm-plugin PATH=${PATH#"$LAB/bin:"}:$LAB/bin
  as() { "$LAB/bin/as" "$@"; }
  mkdir -p old/include && cp -r /usr/include/slurm old/include
  sed -i 's/\(define SLURM_VERSION_NUMBER\).*/\1 0x150800/' old/include/slurm/slurm_version.h
  "$builder" "$PWD/old" >/dev/null
  restart_slurmd
  grep -q 'gpufence: jobs are NOT fenced: spank_gpufence.so was built for Slurm 21.08' "$LAB/log/slurmd-gpunode.log"
  try "$PREFIX/bin/gpufence" doctor --node
  assert_status 1
  assert_has "the plugin was built for Slurm 21.08"
  as user1 sbatch --quiet --hold --wrap true
  JOB=$(allocate user1 --gres=gpu:1)
  assert_equal "$(reports)" "$(unfenced)"

  mkdir old/sbin && ln -s "$(command -v slurmd)" old/sbin
  try "$builder" "$PWD/old"
  assert_status 1
  assert_has "are for Slurm 21.08, but slurmd is"
  try "$builder" /nowhere
  assert_has "/nowhere/include/slurm/spank.h is missing"
  try as user1 "$builder"
  assert_has "run this as root"

  "$builder" >/dev/null
  restart_slurmd
  assert_equal "$(reports)" "$(fenced_to 0)"
  assert_equal "$(in_terminal user1 "srun --jobid $JOB --gres=gpu:0 --pty gpufence-probe")" "$(gpu_nodes 0)"
  assert_healthy "$PREFIX/bin/gpufence" doctor --node

  rm -r "$PREFIX"
  restart_slurmd
  assert_equal "$(reports)" "$(unfenced)"
  node_is_in_service
}
@test "a stale plugin is noticed and stops nothing; one command rebuilds it, and older jobs keep their GPUs" {
  need cc /usr/include/slurm/spank.h
  start_fenced_slurm
  run_story upgrade
}

setup_lines() {
  mkdir -p /etc/slurm
  echo 'required /usr/lib/spank_pyxis.so' >/etc/slurm/plugstack.conf
  : >/etc/slurm/slurm.conf
  try "$PREFIX/bin/gpufence" setup slurm
  assert_equal "$(grep -v '^#' <<<"$output")" "optional $PREFIX/lib/gpufence/spank_gpufence.so"
  assert_has "before pyxis (/etc/slurm/plugstack.conf:1)"
  assert_has "$PREFIX/libexec/gpufence/build-slurm-plugin"

  mkdir slurm && cp /bin/true slurm/squeue
  try env PATH="$PWD/slurm" SLURM_CONF=/opt/slurm.conf "$PREFIX/bin/gpufence" setup ssh
  assert_has "] $PREFIX/lib/gpufence/pam_gpufence.so slurm_bin=$PWD/slurm slurm_conf=/opt/slurm.conf"

  rm -r "${PREFIX:?}"/lib*
  try "$PREFIX/bin/gpufence" setup slurm
  assert_status 2
  assert_has "this installation has no Slurm plugin"
}
# bats test_tags=host-only
@test "setup names this installation's files, pyxis, and a Slurm in an unusual place" {
  need "$BUILD/lib/gpufence/spank_gpufence.so" "$BUILD/lib/gpufence/pam_gpufence.so"
  start_node
  on_node install_gpufence
  run_story setup_lines
}
