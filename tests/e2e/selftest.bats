#!/usr/bin/env bats
# selftest on a simulated node, with the real CUDA and NVML and stand-ins for EGL, Vulkan and HIP. tests/guest/mesa.bats
# has a real graphics driver.
# shellcheck disable=SC2030,SC2031,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/nvidia
load lib/fences
load lib/service

setup() { need cc /usr/include/EGL/eglext.h /usr/include/vulkan/vulkan_core.h && need_nvidia; }
setup_file() {
  ! would_skip setup || return 0
  export DRIVERS=$BATS_FILE_TMPDIR/drivers.so
  cc -shared -fPIC -Wall -Werror -o "$DRIVERS" "$BATS_TEST_DIRNAME/lib/selftest/drivers.c"
}
teardown() { stop_node; }

# install_drivers NAME...: the stand-in, under those names. Any that the machine has are covered.
install_drivers() {
  mkdir -p "$LAB/drivers"
  for name in libEGL.so.1 libvulkan.so.1; do : >"$LAB/drivers/$name"; done
  for name; do install -m 644 "$DRIVERS" "$LAB/drivers/$name"; done
  export LD_LIBRARY_PATH=$LAB/drivers
}

# rows FIRST_WORD: those rows of $output, with single spaces.
rows() { grep "^$1 " <<<"$output" | tr -s ' '; }

every_fence() {
  install_drivers libEGL.so.1 libvulkan.so.1
  try gpufence selftest
  assert_status 0
  assert_equal "$(rows "$FENCE")" "$(printf "$FENCE %s ok ok ok ok not tested\n" 0 1 2 3 4 5 6 7 7,0 none)"
  assert_equal "$(rows namespace | cut -d ' ' -f 3- | uniq)" "ok ok ok ok not tested"
  assert_equal "$(rows landlock | cut -d ' ' -f 3- | uniq)" "ok ok ok ok not tested"
  assert_equal "$(rows env | cut -d ' ' -f 3- | uniq)" "ok - - - not tested"
  assert_equal "$(rows '[04]' | cut -d ' ' -f 1-4)" "0 0 5 $(gpu_uuid 0 | cut -c-12)
4 4 1 $(gpu_uuid 4 | cut -c-12)"
  assert_has "driver $(nvidia_release)"
  assert_has "passed: CUDA, NVML, EGL, Vulkan in 40 trials; not tested: HIP"
  assert_equal "$(find /sys/fs/cgroup /run/gpufence -name 'gpufence-*' -o -name '*.json' ! -name inventory.json)" ""
}
@test "root proves every fence for every GPU, and leaves nothing behind: cgroup v2" { under cgroup2 every_fence; }
@test "root proves every fence for every GPU, and leaves nothing behind: cgroup v1" { under cgroup1 every_fence; }

copied_binary() {
  install_drivers libEGL.so.1
  enter_job 1 6
  install -o user1 "$BUILD/bin/gpufence" "$LAB/home/user1/copy"
  try as user1 ./copy selftest
  assert_status 0
  assert_equal "$(rows namespace)" "$(printf 'namespace %s ok ok ok not tested not tested\n' 1 6 6,1 none)"
  assert_has "fence not tested: cgroup: it needs root or the service"
  start_service
  try as user1 ./copy selftest
  assert_status 0
  assert_equal "$(rows 'cgroup[12]' | wc -l)" 4
}
@test "a user's copy tries only the job's GPUs, with the fences that a user can have" {
  start_node && run_story copied_binary
}

busy_node() {
  install_drivers
  mkfifo go
  gpufence run -G 1 sh -c ': >started; read -r _ <go; gpufence-probe' >job.out 2>&1 &
  await test -e started
  try gpufence selftest
  assert_status 0
  assert_equal "$(rows 'cgroup[12] *1' | cut -d ' ' -f 2-4)" "1 ok ok"
  echo >go
  wait $!
  assert_equal "$(<job.out)" "$(gpu_nodes 1)"
}
@test "it neither waits for a leased GPU nor lifts its holder's fence" { start_node && run_story busy_node; }

leaky_driver() {
  install_drivers libEGL.so.1 libvulkan.so.1
  enter_job 2
  STAND_IN=leaky try gpufence selftest
  assert_status 1
  assert_equal "$(rows namespace)" "$(printf 'namespace %s ok ok FAILED FAILED not tested\n' 2 none)"
  assert_has "but should see $(gpu_uuid 2 | cut -c-12)"
  assert_has "FAILED: 6 of 8 trials"
  ulimit -c 0
  STAND_IN=crash try gpufence selftest
  assert_status 1
  assert_has "EGL gave no answer: it was ended by signal 6"
}
@test "a library that ignores the fence, or crashes in it, fails" { start_node && run_story leaky_driver; }

hip_order() {
  install_drivers libamdhip64.so
  try gpufence selftest
  assert_status 0
  assert_has "passed: HIP in 15 trials"
  STAND_IN=unordered try as user1 gpufence selftest
  assert_status 1
  assert_equal "$(rows namespace | grep FAILED | cut -d ' ' -f 2)" 2,0
  # With its mask it would pass.
  STAND_IN=leaky try as user1 gpufence selftest
  assert_has "namespace, given none: HIP without its mask sees"
}
@test "HIP is held to the order given, and to the fence without its mask" {
  echo '{"gpus": [{"vendor": "amd", "count": 3}]}' >"$BATS_TEST_TMPDIR/node.json"
  start_node --node "$BATS_TEST_TMPDIR/node.json" && run_story hip_order
}

instances() {
  install_drivers
  try as user1 gpufence selftest
  assert_status 0
  assert_equal "$(rows namespace | grep -c ' MIG-.* ok ok ')" 7
}
@test "each MIG instance is tried alone" { start_node --node mig && run_story instances; }

nothing_to_ask() {
  install_drivers libEGL.so.1 libvulkan.so.1
  STAND_IN=software try gpufence selftest
  assert_status 2
  assert_has "not tested: libcuda.so.1 is not installed"
  assert_equal "$(rows EGL)" "EGL not tested: it sees no GPU even without a fence"
  assert_equal "$(rows Vulkan)" "Vulkan not tested: it sees no GPU even without a fence"
  assert_has "nothing was proved"
  assert_lacks passed
}
@test "absent libraries and software renderers are no pass" {
  ! ldconfig -p | grep -q libcuda.so.1 || skip "this machine has a libcuda.so.1 of its own"
  start_node --node intel && run_story nothing_to_ask
}

@test "a machine with no GPU is no pass" {
  start_node --node none
  run on_node gpufence selftest
  assert_status 2
  assert_has "there is nothing to test"
}
