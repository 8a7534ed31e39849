#!/usr/bin/env bats
# doctor starts the process's own CUDA or HIP. They are the real ones, but where a story needs a certain error.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/nvidia
load lib/fences
load lib/doctor

setup() { need cc && need_nvidia; }
teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }

export STATE=/run/gpufence-sim/nvml

sick_driver() {
  cp $STATE sound
  sed -i "/$(gpu_uuid 3)/d" $STATE
  assert_equal "$(gpufence-cuda-probe | wc -w)" 7
  assert_finds driver-disagrees as user1 gpufence doctor
  assert_finds driver-failed as user1 gpufence run -G 3 gpufence doctor
  assert_has "CUDA does not start: cuInit gave error 100: no CUDA-capable device is detected"
  assert_quiet as user1 gpufence run -G 4 gpufence doctor

  { cat sound && echo "init 18"; } >$STATE
  assert_finds driver-mismatch as user1 gpufence doctor
  assert_has "nvmlInit gave error 18"
  assert_healthy gpufence doctor --node
}
@test "a driver that has lost a GPU, or refuses its library, is an error though every file looks right" { story sick_driver; }

# gives "FINDINGS" C_SOURCE
gives() {
  fake_libcuda "$PWD/lib/libcuda.so.1" "$2"
  assert_finds "$1" as user1 env LD_LIBRARY_PATH="$PWD/lib" gpufence doctor
}

odd_libraries() {
  gives driver-failed 'int cuInit() { return 999; }'
  assert_has "cuInit gave error 999: unknown error"
  gives driver-failed 'int cuInit() { return 12345; }'
  gives driver-failed 'int cuInit() { return *(volatile int*)0; }'
  assert_has "signal 11"
  gives driver-failed 'extern int gone; int cuInit() { return gone; }'
  assert_has "undefined symbol"
  gives fabric-manager-missing 'int cuInit() { return 802; }'
  gives libcuda-stub 'int cuInit() { return 34; }'
  gives "" 'int cuInit() { return 0; }'
  assert_has "not checked: what CUDA lists: it has no cuDeviceGetCount"
  assert_lacks "CUDA's own list"
}
@test "an error code comes in words, a crash is reported, and a library that cannot list is not checked" { story odd_libraries; }

whose_library() {
  local lib=$LAB/home/user1/lib
  fake_libcuda "$lib/libcuda.so.1" '#include <stdio.h>
    #include <stdlib.h>
    int cuInit() {
      FILE* log = fopen("/tmp/loaded", "a");
      fprintf(log, "%d %s %s %d\n", geteuid(), getenv("OWN"), getenv("ROOTS") ?: "-", fcntl(9, 1));
      fclose(log);
      return 999;
    }'
  chown -R user1 "$lib"
  install -m 666 /dev/null /tmp/loaded
  idle as user1 env LD_LIBRARY_PATH="$lib" OWN=yes
  assert_finds driver-failed env ROOTS=secret gpufence doctor --pid "$PID" 9</etc/shadow
  assert_equal "$(</tmp/loaded)" "61001 yes - -1"

  : >/tmp/loaded
  # A process of root's with a user's variables, as sudo is.
  idle env LD_LIBRARY_PATH="$lib"
  assert_healthy gpufence doctor --pid "$PID"
  assert_has "not checked: what CUDA lists: root does not load $lib/libcuda.so.1"
  assert_healthy env LD_LIBRARY_PATH="$lib" gpufence doctor
  assert_has "root does not load"
  idle env LD_PRELOAD="$lib/libcuda.so.1"
  assert_quiet strace -f -qq -e trace=openat -o trace gpufence doctor --pid "$PID"
  assert_equal "$(grep -c "$lib" trace)" 0
  assert_equal "$(</tmp/loaded)" ""
}
@test "a user's library is loaded as that user, with nothing of root's, and never as root" {
  need strace
  ASAN_OPTIONS=detect_leaks=0 story whose_library
}

exclusive_mode() {
  idle as user2
  echo "compute $(gpu_uuid 0) $PID 74" >>$STATE
  enter_job 0 1
  assert_finds gpu-busy as user1 gpufence run gpufence doctor
  assert_status 0
  echo "mode $(gpu_uuid 0) exclusive" >>$STATE
  assert_equal "$(nvidia-smi -i 0 --query-gpu=compute_mode --format=csv,noheader)" Exclusive_Process
  assert_finds gpu-busy gpufence run as user1 gpufence doctor
  assert_status 1
  assert_has "process $PID (sleep, of user2) computes on it"
  assert_quiet gpufence doctor --pid "$PID"
  assert_quiet as user1 gpufence run -G 1 gpufence doctor
  echo "mode $(gpu_uuid 1) prohibited" >>$STATE
  assert_finds gpu-busy as user1 gpufence run -G 1 gpufence doctor
  assert_has "nobody may compute on GPU 1"
}
@test "gpu-busy: another process is a note, and in exclusive mode an error that names it" { story exclusive_mode; }

empty_mig() {
  sed -i "/^gpu $(gpu_uuid 0)/s/ whole / mig /" $STATE
  assert_finds mig-no-instance as user1 gpufence doctor
  assert_equal "$(printed_fix mig-no-instance administrator)" "nvidia-smi -i 0000:07:00.0 -mig 0"
  assert_finds "mig-no-instance mask-not-ordinal" as user1 env CUDA_VISIBLE_DEVICES="$(gpu_uuid 0)" gpufence doctor
  assert_quiet gpufence run gpufence doctor
  try gpufence doctor --node
  assert_status 1
  assert_has "[mig-no-instance]"
}
@test "mig-no-instance: for a process that finds that GPU, and for the node once a launch has met it" { story empty_mig; }

hip() {
  assert_quiet as user1 gpufence run -G 6,1 gpufence doctor
  assert_has "HIP's own list"
  assert_finds driver-failed as user1 env HSA_OVERRIDE_GFX_VERSION=99.0.0 gpufence doctor
  assert_has "HIP does not start: hipGetDeviceCount gave error"
}
@test "the real HIP is asked on AMD's GPUs" { need /usr/lib/*/libamdhip64.so.5 && story hip --node amd; }
