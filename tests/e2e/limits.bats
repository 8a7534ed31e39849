#!/usr/bin/env bats
# The claims of docs/reference/threat-model.md that no other file shows. Most are things that gpufence does not stop.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load lib/common
load lib/node
load lib/fences
load lib/leases
load lib/service
load lib/slurm
load lib/slurm-modules

setup() { need /usr/bin/python3; }
teardown() { stop_node; }

@test "every test that the threat model names exists" {
  local file name count=0
  while IFS=: read -r file name; do
    [[ $file == */* ]] || file=e2e/$file
    grep -E '^(@test|TEST)' "$SOURCE/tests/$file" | grep -qF -- "${name# }" || fail "tests/$file has no test:$name"
    count=$((count + 1))
  done < <(grep -oE '`[a-z_/]+\.(bats|cpp): [^`]+`' "$SOURCE/docs/reference/threat-model.md" | tr -d '`')
  assert_equal "$count" "$(grep -oE '\.(bats|cpp)' "$SOURCE/docs/reference/threat-model.md" | wc -l)"
  ((count > 0))
}

# in_every_fence FUNCTION: runs it as user1's story, under the namespace fence and then with the service.
in_every_fence() {
  enter_job 3
  export WHO=user1
  FENCE=namespace "$1"
  start_service
  FENCE=cgroup2 "$1"
}
story() { start_node --cgroup v2 && run_story "$@"; }

only_variables() {
  assert_equal "$(as user1 gpufence run --fence env -G 3 sh -c 'echo $CUDA_VISIBLE_DEVICES; gpufence-probe')" \
    "3"$'\n'"$(all_gpu_nodes)"
}
@test "the env fence closes nothing" { story only_variables; }

control_nodes() {
  assert_equal "$(fenced -G none sh -c 'echo $GPUFENCE_FENCE $(gpufence-probe /dev/nvidiactl /dev/nvidia-uvm /dev/nvidia1)')" \
    "$FENCE nvidia-uvm nvidiactl"
  assert_equal "$(fenced -G none ls /proc/driver/nvidia/gpus | wc -l)" 8
}
@test "the driver's shared nodes and its description of every GPU stay open" { story in_every_fence control_nodes; }

earlier_tmux() {
  unfenced tmux -L "$FENCE" new-session -d sleep 1000
  assert_equal "$(fenced gpufence-probe)" "$(gpu_nodes 3)"
  # gpufence refuses tmux as the command, but cannot see what a script does.
  fenced sh -c "tmux -L $FENCE new-window 'gpufence-probe >$TMPDIR/$FENCE.seen'"
  await test -s "$FENCE.seen"
  assert_equal "$(<"$FENCE.seen")" "$(all_gpu_nodes)"
}
@test "a window of a tmux server that was already running is outside the fence" {
  need tmux && story in_every_fence earlier_tmux
}

# A simulated GPU cannot be held open, so the driver is given FUSE's major number for its capability nodes.
handed_descriptor() {
  printf "Character devices:\n195 nvidia\n10 nvidia-caps\n" >/proc/devices
  assert_equal "$(unfenced gpufence-probe /dev/fuse) / $(fenced -G none gpufence-probe /dev/fuse)" "fuse / "
  local helper='import os, socket, subprocess, sys
ours, theirs = socket.socketpair()
job = subprocess.Popen(sys.argv[1:], stdin=theirs)
socket.send_fds(ours, [b"."], [os.open("/dev/fuse", os.O_RDWR)])
job.wait()' job='import os, socket
print(os.environ["GPUFENCE_FENCE"], os.major(os.fstat(socket.recv_fds(socket.socket(fileno=0), 1, 1)[1][0]).st_rdev))'
  assert_equal "$(unfenced /usr/bin/python3 -c "$helper" gpufence run -G none /usr/bin/python3 -c "$job")" "$FENCE 10"
}
@test "a descriptor that a process outside hands in stays usable" { story in_every_fence handed_descriptor; }

root_walks_out() {
  local leave='umount --lazy /dev' top=/sys/fs/cgroup
  [ "$FENCE" = cgroup2 ] || top=$top/devices
  assert_equal "$(gpufence run --fence namespace -G 3 sh -c "gpufence-probe; $leave; gpufence-probe")" \
    "$(gpu_nodes 3 && all_gpu_nodes)"
  leave="echo \$\$ >$top/cgroup.procs"
  assert_equal "$(fenced -G 3 sh -c "gpufence-probe; $leave; gpufence-probe")" "$(gpu_nodes 3 && all_gpu_nodes)"
  start_service
  assert_equal "$(as user1 gpufence run -G 3 sh -c "{ $leave; } 2>/dev/null; echo \$GPUFENCE_FENCE; gpufence-probe")" \
    "$FENCE"$'\n'"$(gpu_nodes 3)"
}
@test "cgroup2: root can leave a fence, and a user cannot" { under cgroup2 root_walks_out; }
@test "cgroup1: root can leave a fence, and a user cannot" { under cgroup1 root_walks_out; }

# As systemd gives each user user@UID.service, in which a desktop's terminals run.
delegated_cgroup() {
  local own=/sys/fs/cgroup/user1.service
  start_service
  mkdir $own && chown user1 $own $own/cgroup.procs
  echo 0 >$own/cgroup.procs
  assert_equal "$(as user1 gpufence run -G 3 sh -c "gpufence-probe; echo \$\$ >$own/cgroup.procs; gpufence-probe")" \
    "$(gpu_nodes 3 && all_gpu_nodes)"
}
@test "a user who owns the cgroup above the fence can move out of it" { story delegated_cgroup; }

second_dev() {
  local expected=$TMPDIR/chroot/dev/nvidia0
  [ -e chroot ] || mount --bind -o X-mount.mkdir /dev chroot/dev
  [[ $FENCE != cgroup* ]] || expected=
  assert_equal "$(fenced gpufence-probe /dev/nvidia0 "$TMPDIR/chroot/dev/nvidia0")" "$expected"
}
second_dev_in_a_job() { enter_job 3 && second_dev; }
@test "a chroot's copy of /dev is open under the namespace fence, and closed under a cgroup fence" {
  story in_every_fence second_dev
}
@test "a chroot's copy of /dev is open under the landlock fence too" { under landlock second_dev_in_a_job; }

same_numbers() {
  local old
  old=$(awk '$1 == "mig" && $4 == 7 { print $2 }' /run/gpufence-sim/nvml)
  mkfifo go
  fenced -G "$old" sh -c 'touch "$TMPDIR/fenced"; cat "$TMPDIR/go"; gpufence list --json' >result &
  await test -e fenced
  sed -i "s/$old/MIG-0badc0de/" /run/gpufence-sim/nvml
  timeout 60 sh -c ': >go'
  wait $!
  grep -q MIG-0badc0de result
}
@test "a MIG instance that is made again under the same numbers is open to the old one's job" {
  under cgroup2 same_numbers --node mig
}

without_asking() {
  hold user1 a -G 3
  is_busy -G 3
  assert_equal "$(as user2 gpufence-probe)" "$(all_gpu_nodes)"
  assert_equal "$(as user2 env _CONDOR_AssignedGPUs="$(gpu_uuid 3)" gpufence run gpufence-probe)" "$(gpu_nodes 3)"
  hold user1 rest -G 0-2,4-7
  is_busy -g 1
}
@test "a lease keeps out only those who ask for one, and one user can hold every GPU" { story without_asking; }

# ask JSON...: user1's own client sends each request, and prints the answer and what it can then open.
ask() {
  "${INSIDE[@]}" /usr/bin/python3 -c 'import json, socket, subprocess, sys
for request in sys.argv[1:]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as service:
        service.connect("/run/gpufence/socket")
        service.send(request.replace("CHALLENGE", service.recv(4096).decode()[1:-1]).encode())
        answer = json.loads(service.recv(4096))
    print(answer.get("fence", "refused"), subprocess.check_output("gpufence-probe", text=True), end="")' "$@"
}

own_client() {
  local INSIDE=(as user1 gpufence run -G "0,1") one
  start_service
  one=$(gpu_nodes 0)
  try ask '{CHALLENGE,"gpus":["0000:07:00.0","0000:47:00.0"]}' '{CHALLENGE,"gpus":["0000:0f:00.0","0000:07:00.0"]}' \
    '{CHALLENGE,"gpus":["/etc/shadow"]}' '{"schema":1,"challenge":"0","gpus":[]}' 'not JSON'
  assert_output "$(printf "%s $one\n" "$FENCE" "$FENCE" refused refused refused)"
  assert_equal "$(as user1 gpufence-probe)" "$(all_gpu_nodes)"
}
@test "cgroup2: the service only narrows, and only its caller, whatever a client asks" { under cgroup2 own_client; }
@test "cgroup1: the service only narrows, and only its caller, whatever a client asks" { under cgroup1 own_client; }

login_scripts() {
  echo "gpufence-probe >$TMPDIR/profile.seen" >"$LAB/home/user1/.profile"
  as user1 sbatch --quiet --gres=gpu:1 --export=NONE -o "$TMPDIR/job.seen" --wrap gpufence-probe
  await test -s job.seen
  assert_equal "$(<job.seen)" "$(gpu_nodes 0)"
  assert_equal "$(<profile.seen)" "$(all_gpu_nodes)"
}
@test "for sbatch --export=NONE, Slurm runs the user's login scripts outside the fence" {
  start_fenced_slurm
  run_story login_scripts
}
