#!/usr/bin/env bats
# The service's queue and the cooperative one, while the service comes and goes.
# shellcheck disable=SC2154 # `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service

teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }

waits_for_service() { grep -qs "\"pid\":$(pid_of "$1")," /run/gpufence/queue/*.json; }
waits_alone() { grep -qs "\"pid\":$(pid_of "$1")," /dev/shm/gpufence-*.ticket; }
has_hold() { grep -qs "\"pid\":$(pid_of "$1")," /run/gpufence/holds/lease-*.json; }
in_order() {
  local name
  for name; do
    await has_started "$name" || fail "$(<order)"
    finish "$name"
  done
  assert_equal "$(tail -n $# order | paste -sd ' ')" "$*"
}

service_appears() {
  hold user1 a -G 0
  enqueue user2 b -G 0
  enqueue user3 c -G 0
  start_service
  await waits_for_service b
  await waits_for_service c
  kill_keepers
  names_holder "user1 for" -G 0
  finish a
  await has_hold b
  in_order b c
}
@test "waiters move to a service that starts, which honours the lease that they wait for" { story service_appears; }

# ended_meanwhile GUARD
ended_meanwhile() {
  echo "guard = \"$1\"" >/etc/gpufence/config.toml
  start_service
  hold user1 a -G 0
  stop_service KILL
  is_busy -G 0
  finish a
}
without_guard() { ended_meanwhile off && is_free -G 0; }
with_guard() {
  ended_meanwhile held
  is_busy -G 0
  assert_equal "$(as user2 gpufence run gpufence-probe)" "$(gpu_nodes 1)"
  enqueue user2 b -G 0
  start_service
  await has_started b
}
@test "a lease that ends while the service is down blocks nobody" { story without_guard; }
@test "where the guard still closes its GPU, launches take another, or wait for the service" { story with_guard; }

short_outage() {
  echo 'guard = "off"' >/etc/gpufence/config.toml
  start_service
  hold user1 a -G 0
  enqueue user2 b -G 0
  enqueue user3 c -G 0
  stop_service KILL
  finish a
  enqueue user4 newcomer -G 0
  start_service
  in_order b c newcomer
}
@test "a newcomer does not overtake the service's waiters during a restart" { story short_outage; }

long_outage() {
  echo 'guard = "off"' >/etc/gpufence/config.toml
  start_service
  hold user1 a -G 0
  enqueue user2 b -G 0
  enqueue user3 c -G 0
  enqueue user1 d -G 0
  stop_service KILL
  await waits_alone b && await waits_alone c && await waits_alone d
  finish a
  await has_started b
  assert_equal "$(gpufence status --json | jq -r '.queue[].user' | paste -sd ' ')" "user3 user1"
  start_service
  in_order b c d
}
@test "the service's waiters keep their order while it stays away, and when it returns" { story long_outage; }

rehearsed() {
  printf '%s\n' '[limits]' 'gpus_per_user = 2' >/etc/gpufence/config.toml
  start_service
  hold user1 a -g 2
  try as user1 gpufence run --dry-run true
  assert_has "after waiting in the queue"
  try as user2 gpufence run --dry-run -g 3 true
  assert_status 125
  assert_has "the limit here is 2"
  try as user2 gpufence run --dry-run true
  assert_has "$(as user2 gpufence run printenv GPUFENCE_GPUS)"
}
@test "--dry-run says what the service would decide" { story rehearsed; }
