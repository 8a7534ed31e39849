#!/usr/bin/env bats
# A real graphics driver: Mesa's EGL on the guest's three cards, without a fence and under each.
load ../e2e/lib/common

setup_file() {
  [ -n "${GPUFENCE_TEST_GUEST-}" ] || skip "runs in the guest: use scripts/test-guest"
  # Where a user can run them, whoever owns the checkout.
  export BIN=/run/mesa-test
  install -Dt "$BIN" "$BUILD/bin/gpufence" "$BATS_TEST_DIRNAME/egl-cards"
  cd /
}
teardown_file() { rm -rf /run/mesa-test; }

# udev gives the cards to these groups, as on a real node.
as_nobody() { setpriv --reuid 65534 --regid 65534 --groups video,render env HOME=/nonexistent "$@"; }

node_of() { gpufence list --json | jq -r ".gpus[$1].nodes[0]"; }

@test "without a fence, EGL initialises every card in spite of CUDA_VISIBLE_DEVICES" {
  run gpufence run --fence env -G 1 env CUDA_VISIBLE_DEVICES=1 "$BIN/egl-cards"
  assert_status 0
  assert_output "$(printf '/dev/dri/renderD%s\n' 128 129 130)"
}

@test "under the cgroup fence, EGL initialises only the granted card" {
  run gpufence run --fence cgroup -G 1 "$BIN/egl-cards"
  assert_status 0
  assert_output "$(node_of 1)"
}

@test "under a user's namespace fence, EGL initialises only the granted card" {
  run as_nobody "$BIN/gpufence" run --fence namespace -G 2 "$BIN/egl-cards"
  assert_status 0
  assert_output "$(node_of 2)"
}

@test "selftest agrees, and doctor finds nothing wrong in either fence" {
  run gpufence selftest
  assert_status 0
  assert_has "(Mesa Project)"
  for fence in "cgroup${GPUFENCE_TEST_GUEST#v}" namespace; do
    assert_equal "$(grep "^$fence " <<<"$output" | tr -s ' ')" \
      "$(printf "$fence %s not tested not tested ok not tested not tested\n" 0 1 2 none)"
  done
  [ -z "${GPUFENCE_TEST_RESULTS-}" ] || echo "$output" >"$GPUFENCE_TEST_RESULTS/selftest.txt"
  for fence in cgroup namespace; do
    run gpufence run --fence "$fence" -G 1 gpufence doctor
    assert_status 0
    assert_has "can open 1 of 3 GPUs"
  done
}
