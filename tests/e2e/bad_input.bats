#!/usr/bin/env bats
# Bad input gets one clear message, and the command never runs with more GPUs than it should have.
# shellcheck disable=SC2154 # `try` sets output
load lib/common
load lib/node
load lib/fences

teardown() { stop_node; }

bad_ids() {
  refused "no GPU here matches 'GPU-deadbeef'" -G GPU-deadbeef
  refused "no GPU here matches '0000:99:00.0'" -G 0,0000:99:00.0
  refused "no GPU here matches '/dev/dri/card0'" -G /dev/dri/card0
  refused "no GPU here matches 'MIG-1234'" -G MIG-1234
  refused "'GPU-24' is ambiguous" -G GPU-24
  assert_has "$(gpu_uuid 0), $(gpu_uuid 1)"
  refused "there is no GPU 8" -G 8
  refused "there is no GPU 9" -G 6-9
  refused "'3-2'" -G 3-2
  refused "'-1'" -G -1
  refused 99999999999999999999 -G 99999999999999999999
  refused "empty" -G ''
  refused "empty" -G 0,,1
  refused twice -G 2,/dev/nvidia0
  refused "'banana' is not a GPU id" -G banana
  refused '\x1b' -G $'\e[31m'
  refused strong --fence strong -G 0
  refused --no-such-option --no-such-option
}
@test "an unknown, ambiguous, out-of-range or malformed id is named, and nothing runs" { under namespace bad_ids; }

good_ids() {
  local id
  for id in 2 2-2 GPU-35a gpu-35A012AC "$(gpu_uuid 2)" 0000:47:00.0 00000000:47:00.0 /dev/nvidia0 \
    /dev/dri/renderD135 /dev/dri/by-path/pci-0000:47:00.0-card ' 2 '; do
    assert_equal "$id: $(fenced -G "$id" gpufence-probe)" "$id: $(gpu_nodes 2)"
  done
}
@test "every spelling of an id gives the same GPU" { under namespace good_ids; }

outside_the_job() {
  enter_job 2 3
  assert_equal "$(fenced -G 3 gpufence-probe)" "$(gpu_nodes 3)"
  refused "GPU-75da7cd5" -G 5
  assert_has "2 (GPU-35a012ac), 3 (GPU-b75a4bf8)"
  refused "GPU-75da7cd5" -G 2,5
  try unfenced gpufence env -G 5
  assert_status 2
  assert_lacks CUDA_VISIBLE_DEVICES
  _CONDOR_AssignedGPUs=GPU-deadbeef refused GPU-deadbeef
  _CONDOR_AssignedGPUs=GPU-24 refused GPU-24
}
@test "a GPU outside the job is refused, and the job's own are named" { under namespace outside_the_job; }

damaged_nvidia_files() {
  local file=/proc/driver/nvidia/gpus/0000:47:00.0/information damage
  cp $file intact
  for damage in "rm $file" "truncate -s 40 $file" "head -c 500 /dev/urandom >$file"; do
    cp intact $file
    sh -c "$damage"
    refused $file -G 0000:47:00.0
    assert_equal "$(fenced -G "$(gpu_uuid 3)" gpufence-probe)" "$(gpu_nodes 3)"
  done
}
@test "cgroup2: a GPU whose driver file is unreadable is refused by name, and closed to others" { under cgroup2 damaged_nvidia_files; }
@test "cgroup1: a GPU whose driver file is unreadable is refused by name, and closed to others" { under cgroup1 damaged_nvidia_files; }
@test "namespace: a GPU whose driver file is unreadable is refused by name, and closed to others" { under namespace damaged_nvidia_files; }

hidden_driver_files() {
  assert_equal "$(fenced --gpus 1 gpufence-probe)" "$(gpu_nodes 0)"
  rm -r /proc/driver/nvidia
  refused "/proc/driver/nvidia/gpus does not list it" --gpus 1
}
@test "where NVIDIA's files are hidden, its cards are not leased as plain DRM cards" { under namespace hidden_driver_files; }

unreadable_folders() {
  local path
  for path in /proc/driver/nvidia/gpus /sys/class/drm /sys/class/kfd/kfd/topology/nodes/2/properties; do
    chmod go-rx $path
    refused $path -G 0
    assert_has "Permission denied"
    try unfenced gpufence list
    assert_status 2
    chmod go+rX $path
  done
}
@test "where a whole driver cannot be read, the launch is refused" { under namespace unreadable_folders --node mixed; }

failing_nvml() {
  echo 'init 18' >>/run/gpufence-sim/nvml
  refused NVML -G MIG-1b9a7e30
}
@test "a MIG id that NVML cannot resolve is refused" { under namespace failing_nvml --node mig; }

broken_configuration() {
  local file=/etc/gpufence/config.toml
  echo 'mode = enforce' >$file
  refused "$file:1" -G 0
  printf '\n\nmdoe = "off"\n' >$file
  refused "$file:3" -G 0
  assert_has mdoe
  echo 'mode = "on"' >$file
  refused '"off", "report" or "enforce"' -G 0
  # The mode is for the adapters; a command that asks for a fence gets one.
  printf '\xef\xbb\xbfmode = "Off"\r\n\r\n' >$file
  assert_equal "$(fenced -G 0 gpufence-probe)" "$(gpu_nodes 0)"
  mkdir /etc/gpufence/config.d
  echo '[slurm' >/etc/gpufence/config.d/10-site.toml
  refused config.d/10-site.toml:1 -G 0
}
@test "a broken configuration file is named with its line, and nothing runs" { under namespace broken_configuration; }
