# shellcheck shell=bash
# Loaded by every end-to-end test: where the programs are, skips, and assertions on bats' `run`.
# shellcheck disable=SC2154 # bats' `run` sets status and output
bats_require_minimum_version 1.5.0

SOURCE=$(cd "${BASH_SOURCE[0]%/*}/../../.." && pwd)
BUILD=${GPUFENCE_TEST_BUILD:-$SOURCE/build}
SHARED=${GPUFENCE_TEST_SHARED:-$SOURCE/../shared}
# Programs from conda-forge (scripts/packages/*.conda) come last, so that they shadow nothing.
PATH=$BUILD/bin:$PATH:/usr/sbin:/sbin:${GPUFENCE_TEST_CONDA:-/var/cache/gpufence/conda}/bin
export SOURCE BUILD SHARED PATH

# would_skip COMMAND...: bats 1.8 fails a file whose setup_file skips. So that asks this, and setup runs the command.
would_skip() (
  # shellcheck disable=SC2317 # the command calls it
  skip() { exit 0; }
  "$@"
  exit 1
)

# need PROGRAM...: skips without them.
need() {
  local program
  for program; do
    command -v "$program" >/dev/null || [ -e "$program" ] || skip "missing package: $program"
  done
}

need_root() { [ "$(id -u)" = 0 ] || skip "needs root"; }

fail() {
  printf '%s\n' "$@" >&2
  return 1
}

assert_equal() { [ "$1" = "$2" ] || fail "expected: $2" "     got: $1"; }
assert_status() { [ "$status" = "$1" ] || fail "expected status $1, got $status" "$output" "${stderr-}"; }
assert_output() { assert_equal "$output" "$1"; }
assert_has() { [[ $output == *"$1"* ]] || fail "expected to find: $1" "in: $output"; }
assert_lacks() { [[ $output != *"$1"* ]] || fail "expected not to find: $1" "in: $output"; }

# await COMMAND...: retries until it succeeds. The limit only ends a test that has already failed.
await() {
  local deadline=$((SECONDS + ${AWAIT_SECONDS:-60}))
  until "$@"; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
    sleep 0.05
  done
}
