#!/usr/bin/env bats
# What the service adds for a lab: reservations, drains, limits and shared GPUs.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service
load lib/nvidia

teardown() { stop_node; }
story() { start_node --cgroup v2 && run_story "$1"; }

limits() { printf '%s\n' '[limits]' "$@" >/etc/gpufence/config.toml; }
opens() { as "$1" gpufence-probe; }
can_open() { [ "$(opens "$1")" = "$(gpu_nodes "${@:2}")" ]; }
id_of() { jq -r "select(.pid == $(pid_of "$1")).id" /run/gpufence/holds/lease-*.json; }
ended_by() { jq -r "select(.id == \"$1\").ended_by" /var/lib/gpufence/history/*.jsonl; }
has_record() { [ -n "$(ended_by "$1" 2>/dev/null)" ]; }
in_minutes() { date -d "$1 minutes" '+%F %R'; }

reserved_now() {
  try as user1 gpufence reserve -g 1 --for 1h
  assert_status 2
  assert_has "gpufence setup service"
  start_service
  can_open user2 {0..7}
  local id
  id=$(as user1 gpufence reserve -G 5,6 --for 1h --name friday)
  [[ $id =~ ^[0-9a-f]{8}$ ]]
  can_open user1 {0..7}
  can_open user2 0 1 2 3 4 7
  is_busy -G 5
  is_busy -g 7
  hold user1 own -g 2
  assert_equal "$(gpus_of own)" "5 6"
  assert_equal "$(as user3 gpufence status --json | jq -c '.reservations[] | [.id, .user, .name]')" "[\"$id\",\"user1\",\"friday\"]"

  try as user2 gpufence cancel "$id"
  assert_status 2
  as user1 gpufence cancel friday
  await has_record "$id"
  assert_equal "$(ended_by "$id")" "cancel by its owner"
  kill -0 "$(pid_of own)"
  finish own
  await can_open user2 {0..7}
}
@test "a reservation keeps others out, its owner's runs take it first, and cancelling it ends no run" { story reserved_now; }

reserved_later() {
  start_service
  hold user3 early -G 2
  local from to
  from=$(in_minutes 120) to=$(date -d "@$(($(date -d "$from" +%s) + 3600))" '+%F %R')
  try as user1 gpufence reserve -G 1,2 --at "$from" --for 1h
  assert_status 0
  assert_has "run $(id_of early) of user3 is in the way"
  can_open user2 0 1 {3..7}
  is_busy -G 1
  is_busy -G 1 --time 3h
  is_free -G 1 --time 1h

  try as user2 gpufence reserve -g 7 --for 5h
  assert_status 75
  assert_has "user1 has booked 1 (GPU-24b91d07), 2 (GPU-35a012ac) from $from to $to"
  assert_has "the next free time is: --at '$to'"
  as user2 gpufence reserve -g 7 --for 5h --at "$to" --name later >/dev/null 2>&1
  as user2 gpufence cancel later
  assert_equal "$(gpufence status --json | jq -c '[.reservations[].user]')" '["user1"]'
  # Booked further off than a day, it is anyone's for now.
  as user1 gpufence reserve -G 0 --at "$(in_minutes 1500)" --for 1h
  is_free -G 0
}
@test "a later reservation lets in only the runs that fit, and a clash gives the next free time" { story reserved_later; }

begins_and_ends() {
  start_service
  hold user2 before -G 3
  local id
  id=$(as user1 gpufence reserve -G 3,4 --for 3s 2>/dev/null)
  can_open user2 0 1 2 3 5 6 7
  can_open user3 0 1 2 5 6 7
  enqueue user3 after -G 4
  await has_started after
  await has_record "$id"
  assert_equal "$(ended_by "$id")$(ls /var/lib/gpufence/reservations)" "its end"
  kill -0 "$(pid_of before)"
}
@test "a reservation ends by itself, and never ends a run that is in its way" { story begins_and_ends; }

bad_bookings() {
  refuses() {
    try as user1 gpufence reserve "${@:2}"
    assert_status 2
    assert_has "$1"
  }
  limits 'gpus_per_user = 2'
  start_service
  refuses "needs --for" -g 1
  refuses "either --gpus or --gpu-ids" --for 1h
  refuses "'soon'" -g 1 --for soon
  refuses "2020-01-01 09:00" -g 1 --for 1h --at '2020-01-01 09:00'
  refuses "9 GPUs can never be had" -g 9 --for 1h
  refuses "more than seven days of a GPU needs root" -g 1 --for 8d
  refuses "more than 2 GPUs at once needs root" -g 3 --for 1h
  gpufence reserve -g 3 --for 30d
}
@test "a bad booking is named, and a large one needs root" { story bad_bookings; }

# All of /run/gpufence goes, and the guard, as at a reboot.
reboot_node() {
  stop_service
  gpufence serve --lift-guard
  rm -rf /run/gpufence/*
  start_service
}

drained() {
  try as user1 gpufence drain 3
  assert_status 2
  assert_has "only root"
  local listed
  listed=$(as user1 gpufence list)
  gpufence drain 0 --reason 'fan failed'
  try as user1 gpufence run -G 0 true
  assert_status 125
  assert_has "GPU 0 (GPU-24a2cfec) is drained: fan failed"
  assert_equal "$(as user1 gpufence run -g all gpufence-probe)" "$(gpu_nodes {1..7})"

  start_service
  as user1 gpufence reserve -G 7 --for 1h
  hold user2 working -G 3
  try gpufence drain 3
  assert_has "of user2 still has GPU 3"
  kill -0 "$(pid_of working)"
  finish working
  echo '{"sche' | tee /var/lib/gpufence/reservations/reservation-0badf11e.json >damaged
  reboot_node
  await can_open user2 1 2 4 5 6
  assert_equal "$(as user1 gpufence list)" "$listed"
  try as user2 gpufence status
  assert_has "fan failed"
  assert_has "reservation-0badf11e.json"
  assert_equal "$(as user2 gpufence run -G 4 gpufence-probe)" "$(gpu_nodes 4)"
  try as user2 gpufence run -g 7 true
  assert_status 125
  assert_has "fan failed"

  gpufence resume 0,3
  can_open user2 {0..6}
  is_free -G 0,3
  cmp damaged /var/lib/gpufence/reservations/reservation-0badf11e.json
}
@test "a drained GPU goes to nobody and keeps its index; drains and reservations survive a reboot" { story drained; }

per_user() {
  start_service
  hold user1 a -g 3
  limits 'gpus_per_user = 4'
  try as user2 gpufence run -g 5 true
  assert_status 125
  assert_has "the limit here is 4 for each user"
  enqueue user1 b -g 2
  hold user2 c -g 4
  is_queued b
  finish a
  await has_started b
}
@test "a user waits at the site's limit of GPUs, and holds up nobody else" { story per_user; }

timed() {
  start_service
  hold user3 unlimited
  limits 'time = "3s"'
  try as user1 gpufence run --time 1h true
  assert_status 125
  assert_has "limit of 3 seconds"
  hold user1 site
  hold user2 own --time 2s
  local id
  id=$(id_of own)
  await has_ended "$(pid_of own)"
  await has_ended "$(pid_of site)"
  assert_equal "$(grep -o 'will be ended\|is being ended by .*' site.log | paste -sd /)" "will be ended/is being ended by its time limit of 3s"
  await has_record "$id"
  assert_equal "$(ended_by "$id")" "its time limit of 2s"
  kill -0 "$(pid_of unlimited)"
}
@test "a run is warned, and then ended at its own time limit or the site's" { story timed; }

stubborn() {
  start_service
  install -m 666 /dev/null signals
  as user1 gpufence run sh -c 'trap "echo TERM >>$TMPDIR/signals" TERM; setsid sleep 1000 & echo $! >$TMPDIR/child.pid
    while :; do sleep 1; done' 2>run.log &
  echo $! >run.pid
  await test -s child.pid
  local id
  id=$(id_of run)
  try as user2 gpufence cancel "$id"
  assert_status 2
  gpufence cancel "$id" --reason 'wrong data'
  has_ended "$(pid_of run)"
  has_ended "$(pid_of child)"
  assert_equal "$(<signals)" TERM
  assert_equal "$(ended_by "$id")" "cancel by root: wrong data"
  grep -q "was cancelled by root: wrong data" run.log
}
@test "root cancels anyone's run, with SIGTERM and then SIGKILL, and its owner is told why" { story stubborn; }

idle() {
  echo "usage $(gpu_uuid 1) 1000 90" >>/run/gpufence-sim/nvml
  limits 'idle = "2s"'
  start_service
  hold user1 lazy -G 0
  hold user2 busy -G 1
  gpufence status >/dev/null
  await has_ended "$(pid_of lazy)"
  assert_equal "$(grep -o 'will be ended\|is being ended by .*' lazy.log | paste -sd /)" "will be ended/is being ended by the idle limit of 2s"
  assert_equal "$(<busy.log)" ""
  kill -0 "$(pid_of busy)"
}
@test "an idle run is warned and ended where the site says so, and a busy one is not" { need_nvidia && story idle; }

shared() {
  try as user1 gpufence run --memory 10G true
  assert_status 125
  assert_has "gpufence setup service"
  start_service
  try as user1 gpufence run --memory 900G true
  assert_status 125
  assert_has "--memory can never be had"
  hold user1 a --memory 10G
  hold user2 b --memory 20G
  hold user3 whole
  assert_equal "$(gpus_of a) $(gpus_of b) $(gpus_of whole)" "0 0 1"
  can_open user2 0 {2..7}
  is_busy -G 0
  is_busy -G 0 --memory "$(($(nvidia-smi -i 0 --query-gpu=memory.total --format=csv,noheader,nounits) - 30 * 1024 + 1))M"

  printf 'compute %s %s %s\n' "$(gpu_uuid 0)" "$(pid_of a)" 11000 "$(gpu_uuid 0)" "$(pid_of b)" 19000 >>/run/gpufence-sim/nvml
  gpufence status >/dev/null
  await has_ended "$(pid_of a)"
  grep -q "if it stays over its memory share of 10G" a.log
  kill -0 "$(pid_of b)"
  is_busy -G 0
  finish b
  is_free -G 0
}
@test "runs share a GPU up to its size, and one that stays over its share is ended" { need_nvidia && story shared; }

not_idle() {
  start_service
  as user1 gpufence run -G 0 sh -c 'sleep 1000 >/dev/null 2>&1 & echo $! >$TMPDIR/agent.pid'
  enqueue user2 all -g all
  as user3 gpufence run --wait 7 true
  try gpufence status
  assert_has "$(pid_of agent)"
  finish agent
  await has_started all
  finish all

  hold user1 long -g 4 --time 2h
  enqueue user2 large -g 8
  is_busy -g 1
  is_busy -g 1 --time 3h
  is_free -g 4 --time 1h
  finish long
  await has_started large
}
@test "a leftover daemon keeps no other GPU idle, and a timed run fills a gap that it fits" { story not_idle; }
