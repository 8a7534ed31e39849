#!/usr/bin/env bats
# The root service gives ordinary users the cgroup fence.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service
load lib/doctor

setup() { need /usr/bin/python3; }
teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }

client() { as "$1" "${@:3}" /usr/bin/python3 "$SOURCE/tests/e2e/lib/service_client.py" "$2"; }
fence_of() { as "$1" gpufence run -G none printenv GPUFENCE_FENCE; }
no_hold_is_left() { [ -z "$(find /run/gpufence/holds /sys/fs/cgroup -name 'run-*' -o -name 'gpufence-*')" ]; }

no_side_effects() {
  install -m 4755 /usr/bin/id setuid-id
  local look='echo $GPUFENCE_FENCE $($TMPDIR/setuid-id -u) $(stat -c %U /etc/passwd); gpufence-probe'
  assert_equal "$(as user1 gpufence-probe)" "$(gpu_nodes {0..7})"
  assert_equal "$(as user1 gpufence run -G 3 sh -c "$look")" "namespace 61001 nobody"$'\n'"$(gpu_nodes 3)"
  start_service
  assert_equal "$(as user1 gpufence run -G 3 sh -c "$look")" "$FENCE 0 root"$'\n'"$(gpu_nodes 3)"
  assert_equal "$(as user1 gpufence run -G 3,4 gpufence run -G 1 gpufence-probe)" "$(gpu_nodes 4)"
  assert_equal "$(client user1 ask_for_all gpufence run -G 3)" "$FENCE"$'\n'"$(gpu_nodes 3)"
  assert_healthy as user1 gpufence run -g 2 gpufence doctor
  await no_hold_is_left
}
@test "cgroup2: a user gets a cgroup fence, which only narrows and leaves nothing behind" {
  FENCE=cgroup2 story no_side_effects --cgroup v2
}
@test "cgroup1: a user gets a cgroup fence, which only narrows and leaves nothing behind" {
  FENCE=cgroup1 story no_side_effects --cgroup v1
}

refusals() {
  start_service
  client user2 stay_silent >silent &
  assert_equal "$(client user1 ask_through_a_child)" \
    "the request is not from the process that connected"$'\n'"$(gpu_nodes {0..7})"
  try client user1 ask_badly
  assert_status 0
  for cause in "does not repeat the challenge" "larger than 32768 bytes" "GPU at ../../etc/passwd no longer"; do
    assert_has "$cause"
  done
  assert_lacks cgroup
  assert_equal "${output##*$'\n'}" "$(gpu_nodes {0..7})"
  wait $!
  assert_equal "$(<silent)" "hung up"
  [[ $(fence_of user1) == cgroup? ]]
}
@test "it fences only the process that connected, and refuses malformed, oversized and slow requests" { story refusals; }

flooded() {
  start_service
  client user2 flood &
  await test -e "$LAB/home/user2/flooding"
  local _
  for _ in {1..20}; do [[ $(fence_of user1) == cgroup? ]]; done
  kill -0 $!
}
@test "another user is served during a flood" { story flooded; }

spoilt() {
  start_service
  assert_equal "$(client user1 spoil_each_kind)" "$(sed -n 's|^// - \([a-z]\+\) .*|\1|p' "$SOURCE/src/service/requests.h" | paste -sd ' ')"
  assert_equal "$(find /run/gpufence/{holds,queue} /var/lib/gpufence -name '*-*.json' -o -path '*/queue/*' 2>/dev/null)" ""
  is_free -g all
}
@test "it refuses a malformed or oversized request of each kind, and keeps nothing of it" { story spoilt; }

flooded_with_each_kind() {
  start_service
  hold user3 first -G 0
  client user2 flood_each_kind &
  await test -e "$LAB/home/user2/flooding"
  local _
  for _ in {1..5}; do [[ $(as user1 gpufence run -G 1 printenv GPUFENCE_FENCE) == cgroup? ]]; done
  kill -0 $!
}
@test "another user gets leases during a flood of each kind of request" { story flooded_with_each_kind; }

at_random() { /usr/bin/python3 -B "$SOURCE/tests/e2e/lib/guard_stress.py"; }
@test "after each of 2,000 random requests, kills and restarts, the kernel permits what the ledger says" {
  story at_random --cgroup v2
}

restarts() {
  hold user1 before -G 0
  start_service
  is_busy -G 0
  mkfifo -m 666 probe
  as user2 gpufence run -G 1 sh -c 'echo $GPUFENCE_FENCE; read -r _ <$TMPDIR/probe; gpufence-probe; exec sleep 1000' >seen &
  echo $! >job.pid
  await grep -q cgroup seen
  enqueue user3 waiter -G 1
  stop_service KILL
  is_busy -G 1
  assert_equal "$(fence_of user4)" namespace
  start_service
  stop_service TERM
  start_service
  echo >probe
  await grep -qxF "$(gpu_nodes 1)" seen
  is_busy -G 0
  is_queued waiter
  finish job
  await has_started waiter
}
@test "starting, killing and restarting it loses no lease and lifts no fence" { story restarts; }

activated() {
  /usr/bin/python3 "$SOURCE/tests/e2e/lib/service_client.py" activate &
  await grep -q '00010000 .* /run/gpufence/socket' /proc/net/unix
  fence_of user1 >early &
  touch go
  wait $!
  [[ $(<early) == cgroup? ]]
  try gpufence serve
  assert_status 2
  assert_has "already running"
  try as user1 gpufence serve
  assert_status 2
  assert_has "needs root"
}
@test "it takes a socket that is passed to it, and refuses to run twice or without root" { story activated; }
