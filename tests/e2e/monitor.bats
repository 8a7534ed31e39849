#!/usr/bin/env bats
# The monitor: whom the guard lets through, what it records, and when it asks NVML.
# shellcheck disable=SC2016,SC2154,SC2317 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service
load lib/guard

setup() { need jq; }
teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }

probe_as_uid() { setpriv --reuid "$1" --regid "$1" --clear-groups gpufence-probe; }
records() { gpufence history --json | jq -c "$1"; }

accounts() {
  sed -i 's/^UID_MIN.*/UID_MIN 2000/' /etc/login.defs
  printf '%s\n' user1:700000:65536 61002:800000:65536 nobody-knows:900000:10 >/etc/subuid
  start_service
  hold user1 a -G 0
  local uid
  for uid in 1 1999 700000 765535; do assert_equal "$uid $(probe_as_uid $uid)" "$uid $(all_but)"; done
  for uid in 2000 61003 765536 800000 900000; do assert_equal "$uid $(probe_as_uid $uid)" "$uid $(all_but 0)"; done

  configure 'guard_exempt_users = ["user3", "no-such-user"]'
  await opens user3 "$(all_but)"
  assert_opens user4 "$(all_but 0)"
  configure ''
  await opens user3 "$(all_but 0)"
}
@test "system accounts, exempt users and the holder's subordinate uids pass, and their neighbours do not" { story accounts; }

seat() {
  local drm
  drm=$(realpath /sys/class/drm/card6)
  install -D /dev/stdin "$drm/card6-DP-1/status" <<<connected
  start_service
  hold user1 a -G 0,1
  assert_opens user2 "$(all_but 0 1)"
  # logind still lists session 4, which has ended.
  install -D /dev/null /run/systemd/sessions/5
  install -D /dev/stdin /run/systemd/seats/seat0 <<<$'ACTIVE_UID=61002\nSESSIONS=4 5\nUIDS=61003 61002'
  await opens user2 "$(all_but 1)"
  assert_opens user3 "$(all_but 0 1)"
  echo IS_SEAT0=1 >/run/systemd/seats/seat0
  await opens user2 "$(all_but 0 1)"
}
@test "the user at the seat keeps the GPU that drives a display, and no other" { story seat; }

trespasses() {
  configure 'mode = "report"'
  start_service
  hold user1 a -G 0
  computes_on 0 "$(pid_of a)"
  as user2 sleep 999 &
  local pid=$! began
  await grep -qx sleep /proc/$pid/comm
  began=$(date +%s)
  computes_on 0 $pid
  computes_on 3 $pid
  look_now
  look_now
  local filter='[.records[] | select(.kind == "trespass") | [.user, .id, (.gpus | length), .end != null]]'
  assert_equal "$(records "$filter")" "[[\"user2\",\"$pid\",2,false]]"

  stop_service KILL
  start_service
  kill $pid
  await has_ended $pid
  look_now
  look_now
  assert_equal "$(records "$filter")" "[[\"user2\",\"$pid\",2,true]]"
  assert_equal "$(records ".records[0] | .start >= $began and .end >= .start and .ended_by == \"exit\"")" true
}
@test "a trespasser is recorded once, with its start and end, in report mode and across a restart" { story trespasses; }

idle_time() {
  start_service
  hold user1 idle -G 0 --name forgotten
  hold user2 busy -G 1
  echo "usage $(gpu_uuid 1) 100 50" >>/run/gpufence-sim/nvml
  has_idled() { gpufence status --json | jq -e '.gpus[0].idle_seconds >= 2 and .gpus[1].idle_seconds == null' >/dev/null; }
  await has_idled
  finish idle
  finish busy
  are_recorded() { [ "$(records '[.records[] | [.user, .name, .idle_seconds > 0]] | sort')" = '[["user1","forgotten",true],["user2",null,false]]' ]; }
  await are_recorded
}
@test "idle time goes into the history" { story idle_time; }

# The files that one look opens.
opened_by() { strace -f -e trace=openat "$BUILD/libexec/gpufence/gpufence-monitor" "$1" 2>&1; }
quiet() {
  install -D /dev/stdin /sys/module/nvidia_uvm/refcnt <<<0
  # A scheduler's files have it look for the daemon.
  rm -rf /etc/{slurm,condor}
  [ ! -d /var/lib/gridengine ] || mount -t tmpfs none /var/lib/gridengine
  start_service
  look_now
  local occasion
  for occasion in routine grant; do
    try opened_by $occasion
    assert_has observed
    assert_lacks libnvidia-ml
    assert_lacks /etc/passwd
    assert_lacks '"/proc/1/'
  done
  try opened_by asked
  assert_has libnvidia-ml
  echo 1 >/sys/module/nvidia_uvm/refcnt
  try opened_by routine
  assert_has libnvidia-ml
}
@test "while nobody computes or asks, it loads no NVML, looks up no user and walks no /proc" { need strace && story quiet; }

sick() {
  start_service
  echo "init hang" >>/run/gpufence-sim/nvml
  hold user1 a -G 0
  assert_opens user2 "$(all_but 0)"
  try opened_by grant
  assert_has observed
  assert_lacks libnvidia-ml
}
@test "a hung NVML holds up no lease, and is then left alone" { need strace && story sick; }
