# shellcheck shell=bash
# What the tests of LSF, Torque and Flux share. Load after lib/node; call these on the node.
# shellcheck disable=SC2154 # `try` sets output

hook() { echo "$BUILD/libexec/gpufence/$1"; }

# uuids INDEX...: as `cuda_sees` prints them.
uuids() { for index; do gpu_uuid "$index"; done | paste -sd ' '; }

# cuda_sees COMMAND...: the GPUs that the real libcuda lists when the command starts it.
cuda_sees() { "$@" gpufence-cuda-probe | xargs; }

# refused TEXT COMMAND...: the command fails with that text, and does not start what follows it.
refused() {
  try "${@:2}" echo JOB RAN
  assert_status 125 && assert_lacks "JOB RAN" && assert_has "$1"
}

# held: "KIND ID UID NUMBER-OF-GPUS" for each job that a hook of root's has recorded.
held() {
  find /run/gpufence/holds -name '*.json' -exec cat {} + 2>/dev/null |
    jq -r 'select(.said_by == "scheduler") | "\(.kind) \(.id) \(.uid) \(.gpus | length)"' | sort
}
nothing_is_held() { [ -z "$(held)" ]; }

# The service answers before its guard is up.
start_guard() { start_service && await test -e /run/gpufence/guard.json; }

# assert_given INDEX COMMAND...: in the job that the command starts, `env` and `container` give that GPU alone.
assert_given() {
  local minors=(2 3 0 1 6 7 4 5)
  # shellcheck disable=SC2016 # the job expands it
  assert_equal "$("${@:2}" sh -c 'eval "$(gpufence env)" && gpufence-cuda-probe')" "$(gpu_uuid "$1")" || return
  try "${@:2}" gpufence container --dry-run podman run cuda
  assert_status 0 && assert_equal "$(grep -o '/dev/nvidia[0-9]' <<<"$output" | sort -u)" "/dev/nvidia${minors[$1]}"
}
