#!/usr/bin/env bats
# `gpufence ray` with the real Ray, Slurm and Apptainer. A cluster takes seconds, so each one tells much.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # commands in quotes are for another shell; `try` sets output
load lib/common
load lib/node
load lib/slurm
load lib/images
load lib/doctor
load lib/ray

export AWAIT_SECONDS=300 BATS_TEST_TIMEOUT=600

setup() {
  need ray
  start_node --cgroup "$(slurm_cgroup)"
  furnish_ray
}

teardown() {
  print_slurm_logs
  local attempts=0
  [ -z "${NODE_PID-}" ] || attempts=$(on_node attempts_to_leave)
  stop_node
  assert_equal "$attempts attempts to reach another host" "0 attempts to reach another host"
}

has_no_folder() { [ -z "$(find "$TMPDIR" /tmp -maxdepth 1 -name 'ray-*' -user "$1")" ]; }
assert_nothing_left() {
  runs_nothing "$1" || fail "left running:" "$(pgrep -a --euid "$1")"
  has_no_folder "$1"
}

# gres.conf lists only four GPUs, so its files hold: another job has nvidia0, and ours gets nvidia1 and nvidia2.
actors_in_an_image() {
  small_cluster
  hold_job user2 --gres=gpu:1 >/dev/null
  local look='cuda-probe; gpufence-probe /dev/nvidia[0-9]' image=$IMAGES/cuda.sif
  try as user1 srun --quiet --gres=gpu:2 bash -ec 'image=$1 look=$2; shift 2
    apptainer -s exec "$image" ray start --head --block --num-gpus=2 --temp-dir="$HOME/r" "$@" >/dev/null 2>&1 &
    until [ -s r/ray_current_cluster ]; do kill -0 $!; sleep 0.1; done
    RAY_ADDRESS=$(<r/ray_current_cluster) apptainer -s exec --nv "$image" python "$RAY_LIB/actors.py" 1 "$look"' \
    - "$image" "$look" "${START[@]}"
  assert_status 0
  assert_has "file too short | nvidia0 nvidia1 nvidia2 nvidia3"
  await runs_nothing user1
  await only_one_job

  printf '%s\n' '#!/bin/sh' '"$@"' 'echo "status $?"' >"$LAB/job"
  as user1 sbatch --quiet --gres=gpu:2 -o out "$LAB/job" gpufence ray --image "$image" "${SMALL[@]}" \
    python "$RAY_LIB/actors.py" 1 "$look"
  await only_one_job
  try cat "$LAB/home/user1/out"
  assert_has "gpufence: gpunode is ready with 2 GPUs (1 of 1)"
  assert_has "gpunode: nvidia1 | nvidia1 nvidia2
gpunode: nvidia2 | nvidia1 nvidia2
2 GPU 1 CPU
status 0"
  assert_lacks warning
  assert_nothing_left user1
}
only_one_job() { [ "$(squeue -h | wc -l)" = 1 ]; }
@test "two actors in an image with a 0-byte libcuda get the host's library and a GPU of the job each" {
  start_apptainer
  start_slurm --node-gres gpu:4 --gres 'Name=gpu File=/dev/nvidia[0-3]'
  run_story actors_in_an_image
}

# Four GPUs each, and node2 has a TMPDIR of its own.
start_two_nodes() {
  need_slurm
  on_node separate_tmp_of_node2
  start_slurm "$@" --slurmd "node1 node2" --node-gres gpu:4 \
    --gres 'NodeName=node1 Name=gpu File=/dev/nvidia[0-3]' --gres 'NodeName=node2 Name=gpu File=/dev/nvidia[4-7]'
}
separate_tmp_of_node2() {
  cat >"$LAB/bin/slurmd" <<END
#!/bin/sh
[ "\$2" = node2 ] || exec $(command -v slurmd) "\$@"
exec unshare --mount sh -c 'mount -t tmpfs tmp $TMPDIR && exec $(command -v slurmd) -N node2'
END
  chmod 755 "$LAB/bin/slurmd"
}

# With three of node1's GPUs taken, --gpus=3 is spread unevenly. salloc's shell is on neither node.
two_nodes() {
  small_cluster
  hold_job user2 -w node1 --gres=gpu:3 >/dev/null
  local look='gpufence-probe /dev/nvidia[0-9]' job=(as user1 salloc --quiet -N 2 --gpus=3)
  try "${job[@]}" bash -ec 'look=$1; shift; step="srun -Q --overlap -N 1 -n 1 --gpus=1"
    $step -w node1 ray start --head --block --num-gpus=1 --temp-dir="$HOME/r" "$@" >/dev/null 2>&1 &
    until [ -s r/ray_current_cluster ]; do kill -0 $!; sleep 0.1; done
    export RAY_ADDRESS=$(<r/ray_current_cluster)
    $step -w node2 ray start --address="$RAY_ADDRESS" --block --num-gpus=1 "$1" >/dev/null 2>&1 &
    python "$RAY_LIB/actors.py" 2 "$look"' - "$look" "${START[@]}"
  assert_status 0
  assert_has "node2: nvidia0 nvidia1 nvidia2 nvidia3 nvidia4 nvidia5 nvidia6 nvidia7"
  await runs_nothing user1
  await only_one_job

  install -D /dev/null "$LAB/empty/libcuda.so.1"
  LD_LIBRARY_PATH=$LAB/empty try "${job[@]}" gpufence ray "${SMALL[@]}" sh -c 'echo "on $SLURMD_NODENAME"; python "$@"; exit 7' - \
    "$RAY_LIB/actors.py" 2 "$look"
  assert_status 7
  assert_has "node1 is ready with 1 GPU ("
  assert_has "node2 is ready with 2 GPUs ("
  assert_has "warning: Ray's workers on node2 cannot use the NVIDIA driver's library"
  assert_has "on node1
node1: nvidia3
node2: nvidia4 nvidia5
node2: nvidia4 nvidia5
1 GPU 1 CPU, 2 GPU 1 CPU"
  assert_nothing_left user1
  assert_equal "$(ls "/proc/$(</run/slurmd-node2.pid)/root$TMPDIR")" ""
}
@test "from a login shell, one cluster spans two nodes with different shares and no common /tmp" {
  start_two_nodes
  run_story two_nodes
}

# python_that_on NODE SCRIPT: a Python that runs the shell script first on that node.
python_that_on() {
  printf '#!/bin/sh\n[ "$SLURMD_NODENAME" != %s ] || { %s; }\nexec python "$@"\n' "$1" "$2" >"$LAB/python"
  chmod 755 "$LAB/python"
}

node_fails_to_join() {
  small_cluster
  # From a shell that ConstrainDevices keeps from every GPU.
  local shell=(as user1 salloc --quiet -N 2 --gres=gpu:1 srun --quiet -N 1 -n 1 -w node1 --gres=gpu:0)
  python_that_on node2 'echo "libpython3.so: cannot open" >&2; exit 3'
  try "${shell[@]}" bash -ec 'step="srun -Q --overlap -N 1 -n 1 --gres=gpu:1"
    $step -w node1 ray start --head --block --num-gpus=1 --num-cpus=1 --temp-dir="$HOME/r" "$@" >/dev/null 2>&1 &
    until [ -s r/ray_current_cluster ]; do kill -0 $!; sleep 0.1; done
    export RAY_ADDRESS=$(<r/ray_current_cluster)
    $step -w node2 "$LAB/python" -m ray.scripts.scripts start --address="$RAY_ADDRESS" --block &
    wait $! || true
    python "$RAY_LIB/actors.py" 1 true' - "${START[@]}"
  assert_status 0
  assert_has $'\n1 GPU 1 CPU'
  await runs_nothing user1

  try "${shell[@]}" gpufence ray "${SMALL[@]}" "$LAB/python" -c 'print("COMMAND" + " RAN")'
  assert_status 125
  assert_has "gpufence: node2 failed to join the cluster: it ended with status 3
  the log of node2:
    libpython3.so: cannot open"
  assert_lacks "COMMAND RAN"
  assert_nothing_left user1

  python_that_on node1 'echo "waiting for a file server" >&2; sleep 1000'
  try "${shell[@]}" gpufence ray --start-timeout=5 "$LAB/python" -c 'print("COMMAND" + " RAN")'
  assert_status 125
  assert_has "gpufence: node1 did not join the cluster within 5 s"
  # On a very slow machine the step itself can be late.
  [[ $output == *"its step has not started"* ]] || assert_has "waiting for a file server"
  assert_lacks "COMMAND RAN"
  await runs_nothing user1
  has_no_folder user1

  # However the launcher or the job ends.
  python_that_on node1 'setsid sleep 1000 & : >hangs; sleep 1000'
  local how job
  for how in INT KILL scancel; do
    rm -f "$LAB/home/user1/hangs"
    job=$(as user1 salloc --no-shell -N 2 --gres=gpu:1 2>&1 | sed -n 's/.*Granted job allocation //p')
    as user1 env --default-signal=INT gpufence ray --job "$job" "$LAB/python" 2>/dev/null &
    await test -e "$LAB/home/user1/hangs"
    if [ $how = scancel ]; then scancel "$job"; else kill -$how $!; fi
    status=0 && wait $! || status=$?
    [[ "$how $status" =~ INT\ 130|KILL\ 137|scancel\ 125 ]]
    await runs_nothing user1
    has_no_folder user1
    cancel_jobs
  done

  try as user1 srun --quiet -N 2 gpufence ray true
  assert_has "this is one of 2 tasks"
}
@test "a node that fails to join, or hangs, is named with its log, and nothing is left" {
  start_two_nodes --constrain
  run_story node_fails_to_join
}

# hold_cluster USER GPU_IDS [COMMAND]: starts a cluster in the background, whose command runs that and then waits.
# Files in the user's home: log, env (the command's variables), and up (the pid of gpufence).
hold_cluster() {
  as "$1" gpufence ray -G "$2" "${SMALL[@]}" bash -c 'trap "echo saving; exit 9" TERM; export -p >env
    '"${3-:}"'; echo $PPID >up; while :; do sleep 0.1; done' &>"$LAB/home/$1/log" &
}
is_up() { [ -s "$LAB/home/$1/up" ] || ! kill -0 "$2"; }
# beside USER COMMAND...: with the variables of that user's held command.
beside() { as "$1" bash -c '. ./env && exec "$@"' - "${@:2}"; }

side_by_side() {
  small_cluster
  local first second status token
  as user1 ray start --head --temp-dir="$LAB/home/user1/r" "${START[@]}" &>/dev/null
  try as user2 env RAY_NUM_REDIS_GET_RETRIES=1 RAY_py_gcs_connect_timeout_s=1 \
    ray start --head --temp-dir="$LAB/home/user2/r" "${START[@]}"
  assert_status 1
  assert_has "does not match persisted value"
  end_ray_of user1
  end_ray_of user2

  # One actor leaves a daemon behind.
  hold_cluster user1 0 'python "$RAY_LIB/actors.py" 1 "setsid sleep 1000 >/dev/null 2>&1 & gpufence-probe"'
  first=$!
  hold_cluster user2 none
  second=$!
  await is_up user1 $first
  await is_up user2 $second
  try cat "$LAB"/home/user[12]/log
  assert_has "here: $(gpu_nodes 0)"
  assert_has "gpunode is ready with 0 GPUs"
  assert_equal "$(stat -c '%a %U' "$TMPDIR"/ray-* | sort)" $'700 user1\n700 user2'

  try as user3 gpufence ray -G 0 --wait 0 true
  assert_status 75

  token=$(beside user1 printenv RAY_AUTH_TOKEN)
  assert_equal ${#token} 64
  try ps -eww -o args
  assert_lacks "$token"
  try beside user2 env "RAY_ADDRESS=$(beside user1 printenv RAY_ADDRESS)" python -c \
    'import os, ray; ray._raylet.GcsClient(os.environ["RAY_ADDRESS"])'
  assert_status 1
  assert_has "uthenticat"

  kill -KILL "$(<"$LAB/home/user1/up")"
  await runs_nothing user1
  has_no_folder user1
  as user3 gpufence run -G 0 --wait 1m true
  try beside user2 python "$RAY_LIB/actors.py" 1 true
  assert_has "0 GPU $(nproc) CPU"

  kill -TERM "$(<"$LAB/home/user2/up")"
  status=0 && wait $second || status=$?
  assert_equal "$status $(tail -n 1 "$LAB/home/user2/log")" "9 saving"
  assert_nothing_left user2
}
@test "two users' clusters share a machine, and kill -9 or a signal ends one of them alone" {
  RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 run_story side_by_side
}

raylet_dies() {
  small_cluster
  as user1 setsid sleep 1000 &>/dev/null &
  # With two GPUs in the fence, each actor's mask names one.
  hold_cluster user1 1,6 'python "$RAY_LIB/actors.py" 1 "gpufence doctor" >doctor'
  local cluster=$! status=0
  await is_up user1 $cluster
  assert_healthy cat "$LAB/home/user1/doctor"
  assert_equal "$(grep -c '^here: .*ok: ' <<<"$output")" 2
  kill -KILL "$(pgrep --euid user1 -x raylet)"
  wait $cluster || status=$?
  output=$(<"$LAB/home/user1/log")
  assert_status 125
  assert_has "saving
gpufence: Ray on gpunode ended with status 1, so the cluster was stopped"
  assert_has "raylet [exit code=-9]"
  await runs_only user1 "sleep 1000"
  has_no_folder user1
}
runs_only() { [ "$(ps --no-headers -u "$1" -o args)" = "$2" ]; }
@test "doctor finds the workers healthy; when the raylet dies the command is stopped, and the user's other processes are not" {
  RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 run_story raylet_dies
}

# refused STATUS MESSAGE ARGUMENTS...
refused() {
  try as user1 gpufence ray -G 0 "${@:3}"
  assert_status "$1"
  assert_has "$2"
  has_no_folder user1
}
bad_requests() {
  refused 127 "absent: command not found" absent
  refused 125 "cannot find the image 'absent.sif'" --image absent.sif python
  refused 125 "choose the GPUs with --gpus or --gpu-ids" --ray-option=--num-gpus=8 python
  refused 125 "No such option: --colour" --ray-option=--colour python
  refused 125 "--start-timeout: " --start-timeout soon python
  RAY_TMPDIR=$LAB/a/path/that/is/too/long/for/sockets refused 125 "cannot hold Ray's sockets" python
  RAY_TMPDIR=/etc refused 125 "cannot make a folder in /etc: Permission denied" python
  echo 'raise ImportError("no Ray here")' >ray.py
  PYTHONPATH=$PWD refused 125 "cannot import Ray: no Ray here" python
}
@test "a request that cannot work says why" {
  run_story bad_requests
}
