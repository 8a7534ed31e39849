#!/usr/bin/env bats
# What selftest says of drivers that a fence gets in the way of. EGL and NVENC are stand-ins.
# shellcheck disable=SC2030,SC2031,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/fences

setup() { need cc /usr/include/{EGL/eglext.h,vulkan/vulkan_core.h,ffnvcodec/nvEncodeAPI.h}; }
teardown() { stop_node; }

# stand_in SOURCE NAME [ARGUMENTS OF cc]
stand_in() {
  mkdir -p "$LAB/drivers"
  cc -shared -fPIC -Wall -Werror -o "$LAB/drivers/$2" "$SOURCE/tests/e2e/lib/selftest/$1" "${@:3}"
  export LD_LIBRARY_PATH=$LAB/drivers
}

dead_indices() {
  stand_in drivers.c libEGL.so.1
  enter_job 1 6
  try as user1 gpufence selftest
  assert_status 0
  assert_has "limit: in the namespace fence, EGL also lists devices that do not start; use index 4 for GPU 1, 3 for GPU 6"
}
@test "it names the EGL index that works inside each fence" { start_node && run_story dead_indices; }

video() {
  # The simulated node's CUDA makes no context. This one adds that, and depends on the node's for all else.
  cc -shared -o node-cuda.so -x c /dev/null -Wl,-soname,"$(ldconfig -p | awk '$1 == "libcuda.so.1" { print $NF; exit }')"
  stand_in nvenc.c libcuda.so.1 -Wl,--no-as-needed node-cuda.so
  stand_in nvenc.c libnvidia-encode.so.1
  enter_job 1 5
  encoding() { awk '$1 == "namespace" { print $2, $NF }' <<<"$output" | paste -sd ' '; }

  try as user1 gpufence selftest
  assert_status 0
  assert_equal "$(encoding)" "1 ok 5 ok 5,1 ok none ok"
  assert_has "NVENC in "
  assert_lacks "limit:"

  STAND_IN=570 try as user1 gpufence selftest
  assert_status 1
  assert_equal "$(encoding)" "1 FAILED 5 ok 5,1 ok none ok"
  assert_has "NVENC sees nothing, but should see $(gpu_uuid 1 | cut -c-12) (nvEncOpenEncodeSessionEx gave error 2)"
  assert_has "limit: NVIDIA's drivers 570 and 580"

  STAND_IN=none try as user1 gpufence selftest
  assert_status 0
  assert_has "not tested: nvEncOpenEncodeSessionEx gave error 1"
}
@test "video encoding that works only without a fence fails, and a GPU with no encoder does not" {
  start_node && run_story video
}
