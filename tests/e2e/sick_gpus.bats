#!/usr/bin/env bats
# GPUs that cannot work, drivers that do not answer, and machines that cannot be fenced.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/nvidia

setup() { need jq strace && need_nvidia; }
teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }

GPUS=/proc/driver/nvidia/gpus
export GPUS ASAN_OPTIONS=detect_leaks=0
given() { as user1 gpufence run "$@" printenv GPUFENCE_GPUS; }

# passed_over CAUSE: GPU 0 cannot work.
passed_over() {
  assert_equal "$(given 2>/dev/null)" "$(gpu_uuid 1)"
  assert_equal "$(as user2 gpufence run -g all gpufence-probe 2>/dev/null)" "$(gpu_nodes {1..7})"
  local choice
  for choice in -G0 -G1,0 -g8 "-G0 --dry-run"; do
    # shellcheck disable=SC2086 # one of them is two words
    try given $choice
    assert_status 125
    assert_has "GPU 0 (GPU-24a2cfec) cannot be used: $1"
  done
  assert_equal "$(as user3 gpufence status | awk '$1 == 0 { print $3 }')" unusable
  assert_equal "$(given -G 3 2>/dev/null)" "$(gpu_uuid 3)"
}

fall_off() { head -c 64 /dev/zero | tr '\0' '\377' >"/sys/bus/pci/devices/$1/config"; }

off_the_bus() {
  # A virtual function reads like this.
  { printf '\377\377\377\377' && head -c 60 /dev/zero; } >/sys/bus/pci/devices/0000:07:00.0/config
  assert_equal "$(given)" "$(gpu_uuid 0)"
  fall_off 0000:07:00.0
  passed_over "it has fallen off the PCI bus"
  try gpufence doctor --node
  assert_status 1
  assert_has "fallen off the PCI bus"
}
@test "a GPU that has fallen off the bus is passed over, and refused by name" { story off_the_bus; }

falls_off_under_a_waiter() {
  hold user1 a -G 0
  hold user1 rest -G 1-7
  enqueue user2 any -g 1
  fall_off 0000:07:00.0
  finish a
  await is_free -G none
  finish rest
  await has_started any
  assert_equal "$(gpus_of any)" 1
}
@test "a waiter does not get a GPU that fell off while it waited" { story falls_off_under_a_waiter; }

empty_mig() {
  sed -i '/^gpu GPU-24a2cfec/s/ whole / mig /' /run/gpufence-sim/nvml
  passed_over "it has MIG on and no instance"
  sed -i '/^gpu GPU-24a2cfec/s/ mig / whole /' /run/gpufence-sim/nvml
  await given -G 0
}
@test "a GPU with MIG on and no instance is passed over until MIG is turned off" { story empty_mig; }

roots_answer() {
  loads_nvml() { as "$1" strace -f -e trace=openat gpufence run -G 1 true 2>&1 | grep -c libnvidia-ml; }
  (($(loads_nvml user1) > 0))
  (($(loads_nvml user2) > 0))
  gpufence status >/dev/null
  assert_equal "$(loads_nvml user3)" 0
}
@test "a launch believes root's recent answer about MIG modes, and no other user's" { story roots_answer; }

# woken ARGUMENTS OF run...: the GPUs' nodes that the launch gets as far as the driver with.
woken() {
  strace -f -o trace -e trace=openat -Z as user1 gpufence run "$@" true
  sed -n 's|.*"/dev/\(nvidia[0-9]\)".*ENXIO.*|\1|p' trace | sort -u | paste -sd ' '
}
only_its_own() { assert_equal "$(woken -G 0), $(woken -G 5)" "nvidia2, nvidia7"; }
@test "the question about MIG wakes no GPU but the launch's own" { story only_its_own; }

# reads USER ARGUMENTS OF run...: how many of the driver's descriptions that launch opens.
reads() {
  strace -f -o trace -e trace=openat as "$1" gpufence run "${@:2}" true
  grep -c /information trace || true
}

kept_inventory() {
  assert_equal "$(reads user1 -G none) $(reads user1 -G none)" "8 0"
  # One user's is not another's, but root's is everyone's.
  assert_equal "$(reads user2 -G none) $(reads root -G none) $(reads user3 -G none)" "8 8 0"
  # After a reload the minors may differ.
  sed -i 's/^\(Device Minor:.*\)2$/\13/' $GPUS/0000:07:00.0/information
  sed -i 's/^\(Device Minor:.*\)3$/\12/' $GPUS/0000:0f:00.0/information
  [[ $(as user1 gpufence run -G 0 gpufence-probe) == *nvidia3 ]]
  echo junk | tee /run/gpufence/inventory.json /dev/shm/gpufence.inventory.*
  assert_equal "$(given -G 4)" "$(gpu_uuid 4)"
}
@test "the driver's descriptions are read once for as long as it is loaded" { story kept_inventory; }

forged_inventory() {
  given -G none
  sed "s/$(gpu_uuid 0)/X/; s/$(gpu_uuid 5)/$(gpu_uuid 0)/" /dev/shm/gpufence.inventory.61001 |
    as user1 tee /dev/shm/gpufence.inventory.{0,61002} >/dev/null
  local user
  for user in user2 root; do
    assert_equal "$(as $user gpufence run -G "$(gpu_uuid 0)" gpufence-probe)" "$(gpu_nodes 0)"
  done
}
@test "nobody believes an inventory that another user wrote" { story forged_inventory; }

# stall FILE...: covers each with a mount whose server never answers.
stall() {
  local file fuse
  for file; do
    exec {fuse}<>/dev/fuse
    mount -i -t fuse -o "fd=$fuse,rootmode=100444,user_id=0,group_id=0,allow_other" stalled "$file"
  done
}

stuck_driver() {
  given -G none
  stall $GPUS/0000:07:00.0/information
  try timeout 1 cat $GPUS/0000:07:00.0/information
  assert_status 124
  assert_equal "$(given -G 0)" "$(gpu_uuid 0)"
  # This user has read nothing before.
  assert_equal "$(as user2 gpufence run -G 0000:4e:00.0 gpufence-probe 2>/dev/null)" "$(gpu_nodes 3)"
  try as user2 gpufence run -G 0000:07:00.0 true
  assert_status 125
  assert_has "information: it gave no answer in time"
}
@test "a launch does not wait for ever behind a GPU that is hung" { story stuck_driver; }

hung_nvml() {
  echo "init hang" >>/run/gpufence-sim/nvml
  hold user2 a -G 0-6 --wait 0
  # A launch that is refused looks several times, and asks only once.
  try strace -f -o trace -e trace=kill as user1 gpufence run -g 2 --wait 0 true
  assert_status 75
  assert_equal "$(grep -c 'kill(.*SIGKILL' trace)" 1
  strace -f -o trace -e trace=poll as user1 gpufence run --wait 0 true
  assert_equal "$(grep -Eo '\], 2, [0-9]+' trace | awk '$3 > 2000' | wc -l)" 0
  grep -q '\], 2, ' trace
}
@test "with --wait 0, a hung NVML is asked once and briefly" { story hung_nvml; }

foreign() {
  as user1 gpufence run -G none true
  mknod -m 666 /dev/dxg c 10 125
  try as user1 gpufence run -G none touch ran
  assert_status 125
  assert_has "this is WSL2, which gpufence does not support"
  try as user1 gpufence doctor
  assert_has WSL2
  mv /dev/dxg /dev/nvhost-gpu
  try as user1 gpufence run touch ran
  assert_status 125
  assert_has "this is a Jetson"
  [ ! -e "$LAB/home/user1/ran" ]
}
@test "on WSL2 and Jetson nothing is started" { story foreign --node none; }
