#!/usr/bin/env bats
# gpufence-sim itself: every other end-to-end test trusts what it presents.
# shellcheck disable=SC2016,SC2154 # commands in quotes are for the simulated node's shell; `run` sets stderr
load lib/common
load lib/node
load lib/nvidia

setup() { need_root; }

sim() { run --separate-stderr gpufence-sim "$@"; }
nvml() { /usr/bin/python3 "$SOURCE/tests/e2e/lib/nvml_report.py"; }

need_nvml() { need /usr/bin/python3 && need_nvidia; }

# The path of the simulation's cgroup on this machine, given the id of a process in it.
cgroup_of() {
  local path
  path=$(grep -m1 -o '/.*gpufence-simulated-[0-9a-f]*' "/proc/$1/cgroup")
  find /sys/fs/cgroup -type d -name "${path##*/}" 2>/dev/null | head -n 1
}

@test "says in one line that it is a simulation, and passes on stdin, output and exit status" {
  sim sh -c 'cat; exit 7' <<<hello
  assert_status 7
  assert_output hello
  assert_equal "${#stderr_lines[@]}" 1
  [[ $stderr == *"this is a simulation"* ]]
  run -127 gpufence-sim no-such-program
}

@test "the command keeps the caller's terminal, and can make new ones although ptmxmode is 000" {
  need script
  run script -qec "gpufence-sim sh -c 'tty; stat -c %a /dev/pts/ptmx; script -qec tty /dev/null'" /dev/null </dev/null
  assert_status 0
  assert_has $'/dev/console\r\n0\r\n'
  assert_has /dev/pts/0
}

screen_shows() { [[ $(tmux -S "$BATS_TEST_TMPDIR/tmux" capture-pane -p) =~ $1 ]]; }
type_in() { tmux -S "$BATS_TEST_TMPDIR/tmux" send-keys "$@"; }
teardown() { [ ! -S "$BATS_TEST_TMPDIR/tmux" ] || tmux -S "$BATS_TEST_TMPDIR/tmux" kill-server; }

@test "Ctrl-Z, fg and Ctrl-C act on the command" {
  need tmux
  tmux -S "$BATS_TEST_TMPDIR/tmux" new-session -d -x 160 "PATH='$PATH' HISTFILE= PS1='\$?> ' bash --norc" 3>&-
  await screen_shows '0>'
  type_in 'gpufence-sim --node none tr a-z A-Z' Enter
  await screen_shows simulation
  type_in first Enter
  await screen_shows FIRST
  type_in C-z
  await screen_shows '148>'
  type_in fg Enter
  await screen_shows $'fg\ngpufence-sim'
  type_in second Enter
  await screen_shows SECOND
  type_in C-c
  await screen_shows '130>'
}

@test "a signal reaches the command; afterwards its daemons and cgroups are gone" {
  cd "$BATS_TEST_TMPDIR"
  gpufence-sim sh -c 'cd /sys/fs/cgroup; cd devices 2>/dev/null; mkdir -p a/b
    setsid sleep 1000 & echo $! >"$0/daemon"; exec sleep 1000' "$PWD" 3>&- &
  local sim=$! status=0 cgroup
  await test -s daemon
  cgroup=$(cgroup_of "$(<daemon)")
  [ -d "$cgroup/a/b" ]
  kill -USR1 $sim
  wait $sim || status=$?
  assert_equal "$(kill -l $status)" USR1
  has_ended "$(<daemon)"
  [ ! -e "$cgroup" ]
}

@test "the next run clears away what a killed simulator left, and spares a live one" {
  cd "$BATS_TEST_TMPDIR"
  gpufence-sim sh -c 'setsid sleep 1000 & echo $! >"$0/daemon"; exec sleep 1000' "$PWD" 3>&- &
  local sim=$! cgroup
  await test -s daemon
  cgroup=$(cgroup_of "$(<daemon)")
  gpufence-sim true
  [ -d "$cgroup" ]
  run ! has_ended "$(<daemon)"
  kill -9 $sim
  swept() { gpufence-sim true && [ ! -e "$cgroup" ]; }
  await swept
  has_ended "$(<daemon)"
}

@test "nothing that the command writes to /etc, /run or /dev reaches the machine" {
  local files=(/etc/gpufence/sim-test /etc/sim-test /run/gpufence/sim-test /dev/shm/sim-test) file
  sim sh -ec 'find /etc/gpufence /run/gpufence /dev/shm -mindepth 1; touch "$@"; stat -c %d /dev/full' sh "${files[@]}"
  assert_status 0
  [[ $output =~ ^[0-9]+$ && $output != "$(stat -c %d /dev/full)" ]]
  for file in "${files[@]}"; do [ ! -e "$file" ]; done
}

@test "the rest of /sys still shows the machine" {
  local show='cat /sys/devices/system/cpu/online /sys/class/net/lo/mtu /sys/dev/char/1:3/uevent; ls /sys/block/*/size'
  sim sh -c "$show"
  assert_output "$(sh -c "$show")"
}

@test "cgroup v1 shows devices and freezer only, and the kernel enforces a denial" {
  need_cgroup v1
  sim --cgroup v1 sh -ec 'findmnt -rn -t cgroup,cgroup2 -o TARGET,FSROOT; gpufence-probe /dev/nvidia[23]
    echo "c 195:2 rwm" >/sys/fs/cgroup/devices/devices.deny; gpufence-probe /dev/nvidia[23]; cat /dev/nvidia2'
  assert_output $'/sys/fs/cgroup/freezer /\n/sys/fs/cgroup/devices /\nnvidia2 nvidia3\nnvidia3'
  [[ $stderr == *"nvidia2: Operation not permitted"* ]]
}

@test "cgroup v2 shows only a cgroup of its own, as the root" {
  need_cgroup v2
  sim --cgroup v2 sh -c 'findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FSROOT; exec wc -l </sys/fs/cgroup/cgroup.procs'
  assert_output $'/sys/fs/cgroup cgroup2 /\n1'
}

# Prints the cgroups' mounts, then this shell's v2 cgroup, then whether a new mount of v2 has it and none of the machine's.
own_v2='findmnt -rn -t cgroup,cgroup2 -o TARGET; grep ^0:: /proc/self/cgroup; mount -t cgroup2 none /mnt
  grep -cx $$ /mnt/cgroup.procs; find /mnt -mindepth 1 -type d'

@test "under v1 the node has a v2 cgroup of its own too, and hybrid mounts it" {
  need_cgroup hybrid
  local v1=$'/sys/fs/cgroup/freezer\n/sys/fs/cgroup/devices\n' mode expected
  for mode in v1 hybrid; do
    expected=$v1$'0::/\n1'
    [ $mode = v1 ] || expected=$v1$'/sys/fs/cgroup/unified\n0::/\n1'
    sim --cgroup $mode sh -c "$own_v2"
    assert_output "$expected"
    start_node --cgroup $mode
    run on_node sh -c "$own_v2"
    stop_node
    assert_output "$expected"
    [[ $NODE_V2 == */gpufence-simulated-* && ! -e $NODE_V2 ]]
  done
}

@test "a cgroup version that the machine lacks is refused with the way forward" {
  echo 0::/ >"$BATS_TEST_TMPDIR/cgroup"
  run -125 unshare --mount sh -c 'mount --bind "$0" /proc/$$/cgroup && exec gpufence-sim --cgroup v1 true' \
    "$BATS_TEST_TMPDIR/cgroup"
  assert_has "cannot present cgroup v1"
  assert_has "use --cgroup v2"
}

@test "on the default node, minors, DRM numbers and PCI order all differ" {
  sim sh -c 'for gpu in /proc/driver/nvidia/gpus/*; do
    echo $(sed -n "s/^Device Minor://p" $gpu/information) $(ls /sys/bus/pci/devices/${gpu##*/}/drm); done | head -n 3
    readlink /sys/class/drm/renderD133; gpufence-probe'
  assert_output "2 card6 renderD133
3 card5 renderD132
0 card8 renderD135
../../devices/pci0000:07/0000:07:00.0/drm/renderD133
$(gpu_nodes 0 1 2 3 4 5 6 7)"
}

@test "NVML skips and renumbers what the caller cannot reach, also with a clean environment" {
  need_nvml
  # For root, NVML would otherwise make the missing nodes again.
  sim sh -c 'sed -i /^ModifyDeviceFiles/s/1/0/ /proc/driver/nvidia/params
    rm /dev/nvidia[0-24-6]; exec env -i "$@"' sh /usr/bin/python3 "$SOURCE/tests/e2e/lib/nvml_report.py"
  assert_output "0 $(gpu_uuid 1) 00000000:0F:00.0 minor 3, 0 of 81920 MiB, 0%
1 $(gpu_uuid 5) 00000000:90:00.0 minor 7, 0 of 81920 MiB, 0%"
}

@test "NVML reports the use that a test writes down, and the MIG instances within reach" {
  need_nvml
  export -f nvml
  sim --node mixed bash -c 'uuid=$(grep -m1 -o "GPU-24a2[^ ]*" $0)
    printf "usage $uuid 100 55\ncompute $uuid 42 90\ngraphics $uuid 43 10\n" >>$0; nvml' /run/gpufence-sim/nvml
  assert_has "100 of 81920 MiB, 55%, Compute 42 (90 MiB), Graphics 43 (10 MiB)"
  sim --node mig bash -c 'find /proc/driver/nvidia -name access -exec sed -i /^DeviceFileModify/s/1/0/ {} +
    rm /dev/nvidia-caps/nvidia-cap{66,76,1??}; nvml'
  assert_equal "$(grep -o 'gi .*' <<<"$output")" $'gi 9 ci 0\ngi 10 ci 0'
}

@test "a node file can describe 640 devices" {
  echo '{"gpus": [{"vendor": "amd", "count": 80, "partitions": 8}]}' >"$BATS_TEST_TMPDIR/big.json"
  sim --node "$BATS_TEST_TMPDIR/big.json" sh -c 'gpufence-probe | wc -w
    grep -h "^drm_render_minor [1-9]" /sys/class/kfd/kfd/topology/nodes/*/properties | sort -u | wc -l'
  assert_output $'1280\n640'
}

@test "a bad node file or option exits 125 with the cause, and the command does not run" {
  refuses() {
    echo "$1" >"$BATS_TEST_TMPDIR/node.json"
    run -125 gpufence-sim --node "$BATS_TEST_TMPDIR/node.json" echo COMMAND RAN
    assert_has "$2"
    assert_lacks "COMMAND RAN"
  }
  refuses '{"gpus": [' node.json
  refuses '{"gpus": [{"vendor": "acme"}]}' '"vendor" must be'
  refuses '{"gpus": [{"vendor": "amd", "minor": 1}]}' 'unknown key "minor"'
  refuses '{"gpus": [{"vendor": "nvidia", "minor": 1, "count": 2}]}' 'minor 1 is used twice'
  refuses '{"gpus": [{"vendor": "nvidia", "pci": "07:00"}]}' 'not a PCI address'
  refuses '{"gpus": [{"vendor": "nvidia", "count": 300}]}' 'at most 254 NVIDIA GPUs'
  run -125 gpufence-sim --node nvidia9 true
  assert_has "the built-in nodes are: amd, intel, mig, mixed, none, nvidia8"
  run -125 gpufence-sim --cgroup v3 true
  assert_has "v1, v2 or hybrid"
  run -125 gpufence-sim
  assert_has "no command given"
}

@test "without root it says why it needs root" {
  run -125 with_node --node none -- as user1 gpufence-sim true
  assert_has "needs root"
}

@test "a test's node does not outlive a test run that is killed" {
  export -f need_root await fail
  BATS_ROOT_PID='' run -137 bash -c '. "$SOURCE/tests/e2e/lib/node.bash"; start_node --node none; echo "$NODE_KEEPER"; kill -9 $$'
  [[ $output =~ ^[0-9]+$ ]]
  await has_ended "$output"
}
