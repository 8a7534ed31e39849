#!/usr/bin/env bats
# Debian's real rocminfo, ROCr and HIP as the judges of each fence, and of the masks that gpufence sets for AMD.
# shellcheck disable=SC2030,SC2031,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/fences

setup() {
  need rocminfo /usr/bin/python3 /usr/lib/*/libamdhip64.so.5
  # This ROCm is older than the simulated card.
  export HSA_OVERRIDE_GFX_VERSION=9.0.10 CARDS=$BATS_TEST_TMPDIR/node.json
  # The driver finds them as GPUs 2, 0, 3 and 1.
  printf '{"vendor": "amd", "pci": "0000:%s:00.0"}\n' 30 10 40 20 | paste -sd , | sed 's/.*/{"gpus": [&]}/' >"$CARDS"
}
teardown() { stop_node; }

# rocminfo first asks lsmod for the driver.
load_module() { printf '#!/bin/sh\necho amdgpu\n' >"$LAB/bin/lsmod" && chmod 755 "$LAB/bin/lsmod"; }

# by_rocr LAUNCHER..., by_hip LAUNCHER...: the PCI bus of each device, in the runtime's order.
by_rocr() { "$@" rocminfo | awk '$1 == "BDFID:" && $2 > 0 { printf "%x%s\n", $2 / 256, $2 % 8 ? "." $2 % 8 : "" }' | paste -sd ' '; }
by_hip() {
  "$@" /usr/bin/python3 -ISc 'import ctypes as c
hip, count, id = c.CDLL("libamdhip64.so.5"), c.c_int(), c.create_string_buffer(32)
hip.hipGetDeviceCount(c.byref(count))
print(*(hip.hipDeviceGetPCIBusId(id, 32, i) or id.value[5:7].decode() for i in range(count.value)))'
}

cards() {
  load_module
  assert_equal "$(by_rocr unfenced), $(by_hip unfenced)" "30 10 40 20, 30 10 40 20"
  assert_equal "$(fenced -G 1 printenv GPUFENCE_FENCE)" "$FENCE"
  assert_equal "$(by_rocr fenced -G 1), $(by_hip fenced -G 1)" "20, 20"
  assert_equal "$(by_rocr fenced -G 2,1), $(by_hip fenced -G 2,1)" "30 20, 30 20"
  # Only HIP follows an order that is not the driver's.
  assert_equal "$(by_rocr fenced -G 1,2), $(by_hip fenced -G 1,2)" "30 20, 20 30"
  assert_equal "$(by_rocr fenced -G none), $(by_hip fenced -G none)" ", "
  # A worker can pin itself with any mask.
  for mask in ROCR HIP CUDA; do assert_equal "$(by_hip fenced -G 2,1 env ${mask}_VISIBLE_DEVICES=1)" 20; done
}
@test "ROCr and HIP have exactly the GPUs named: cgroup v2" { under cgroup2 cards --node "$CARDS"; }
@test "ROCr and HIP have exactly the GPUs named: cgroup v1" { under cgroup1 cards --node "$CARDS"; }
@test "ROCr and HIP have exactly the GPUs named: namespace" { under namespace cards --node "$CARDS"; }

masks_alone() {
  load_module
  local run=(fenced --fence env)
  assert_equal "$(by_rocr "${run[@]}" -G 1,2), $(by_hip "${run[@]}" -G 1,2)" "20 30, 20 30"
  assert_equal "$(by_rocr "${run[@]}" -G 3), $(by_hip "${run[@]}" -G 3)" "40, 40"
  assert_equal "$(by_rocr "${run[@]}" -G none), $(by_hip "${run[@]}" -G none)" ", "
  assert_equal "$(by_hip "${run[@]}" -G 1,2 env CUDA_VISIBLE_DEVICES=1)" 30
}
@test "with no fence, the masks bind both, and a worker's mask counts within them" { under namespace masks_alone --node "$CARDS"; }

partitions() {
  load_module
  assert_equal "$(by_rocr unfenced)" "85 85.1 85.2 85.3 a a.1 a.2 a.3"
  assert_equal "$(by_rocr fenced -G 6,1)" "85.2 a.1"
}
@test "ROCr has only the partitions named" { under namespace partitions --node amd; }

denied() {
  assert_equal "$(by_hip fenced -G 1)" 20
  assert_equal "$(by_hip fenced --fence landlock -G 1)" ""
}
@test "ROCm finds no GPU under Landlock, which is why auto passes over it" { under landlock denied --node "$CARDS"; }

proved() {
  try gpufence selftest
  assert_status 0
  assert_has "passed: HIP"
}
@test "selftest passes with the real HIP" { start_node --node "$CARDS" && run_story proved; }
