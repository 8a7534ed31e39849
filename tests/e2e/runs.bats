#!/usr/bin/env bats
# Detached runs, cancel and --time, with no service and with it.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service

teardown() { stop_node; }
story() { start_node && run_story "$@"; }
served() { start_service && "$@"; }

one() { as user1 gpufence "$@"; }
two() { as user2 gpufence "$@"; }
state_of() { one logs | grep "^$1"; }
is_in_state() { [[ $(state_of "$1") == *"$2"* ]]; }
has_logged() { [[ $(one logs "$1") == *"$2"* ]]; }
journal() { echo "$LAB/home/user1/.local/state/gpufence/gpunode"; }
nothing_runs_as() { ! pgrep --runstates R,S,D,T -u "$1" >/dev/null; }

detached() {
  hold user2 all -g all
  # The session ends as a login's does: its terminal hangs up, and its process group gets SIGHUP.
  script -qec 'as user1 sh -c "mkdir work; cd work; umask 0; WORD=kept gpufence run -d -G 3 --name first \
    sh -c '\''echo \$WORD \$PWD; gpufence-probe; cat; echo oops >&2; exec sleep 1000'\'' >../id; kill -HUP 0"' \
    /dev/null </dev/null >/dev/null || true
  local id
  id=$(<"$LAB/home/user1/id")
  [[ $id =~ ^[0-9a-f]{8}$ ]]
  kill -HUP "$(pgrep -x "gpurun-$id")"
  is_in_state "$id" "is waiting"
  assert_equal "$(pgrep -c -u user1)" 1
  finish all
  await has_logged first oops
  assert_equal "$(one logs "$id" | grep -v 'gpufence: waiting')" "kept $LAB/home/user1/work"$'\n'"$(gpu_nodes 3)"$'\noops'
  is_busy -G 3
  assert_equal "$(stat -c %a "$(journal)" "$(journal)/$id".{log,jsonl} | xargs)" "700 600 600"
  try two logs "$id"
  assert_status 2
  assert_has "you have no detached run '$id'"
  [[ $(ps -o args= -C "gpurun-$id") == "sh -c echo"* ]]
  pkill -x -u user1 sleep
  one logs -f "$id" | grep -q "ended by signal 15"
  is_in_state "$id" "failed with exit status 143"
  await is_free -g all
  await nothing_runs_as user1
}
@test "a detached run keeps its environment and folder, outlives its terminal, and has a private log" {
  need script
  story detached
}
@test "so it does with the service" {
  need script
  story served detached
}

refused_at_once() {
  refuses() {
    try one run -d "${@:3}"
    assert_status "$1"
    assert_has "$2"
  }
  hold user2 all -g all
  refuses 125 "9 GPUs can never be had" -g 9 true
  refuses 127 "pyhton: command not found" pyhton
  refuses 75 "cannot have 1 GPU now" --wait 0 true
  refuses 125 "no detached run 'nope'" --after nope true
  refuses 125 "'soon' is not a duration" --time soon true
  refuses 125 "'lots' is not a size" --memory lots true
  refuses 125 "gpufence setup service" --memory 10G true
  refuses 125 "--name takes plain text" --name $'a\e[2J' true
  assert_equal "$(one logs)" "You have no detached run on this machine."
  as user1 mkdir full
  mount -t tmpfs -o size=4k,uid=user1 none "$LAB/home/user1/full"
  head -c 4096 /dev/zero >"$LAB/home/user1/full/rest"
  XDG_STATE_HOME=$LAB/home/user1/full refuses 125 "No space left" true
  await nothing_runs_as user1
}
@test "what can never run is refused when it is submitted, and leaves no run" { story refused_at_once; }

pipeline() {
  local gated=(sh -c 'until [ -e go ]; do sleep 0.05; done; exit $0') bad good skipped chained
  one run -d --name prep -G 0 "${gated[@]}" 0
  one run -d --name prep -G none "${gated[@]}" 0
  bad=$(one run -d -G 1 "${gated[@]}" 3)
  good=$(one run -d --after prep -g 6 ./built-later)
  skipped=$(one run -d --after "prep,$bad" -g 6 echo COMMAND RAN)
  chained=$(one run -d --after "$skipped" echo COMMAND RAN)
  # They have no place in the queue.
  is_free -g 6
  as user1 sh -c 'printf "#!/bin/sh\necho built" >built-later; chmod +x built-later; touch go'
  one logs -f "$good" | grep -qx built
  try one logs -f "$skipped" "$chained"
  assert_has "does not start, because run $bad failed with exit status 3"
  assert_has "does not start, because run $skipped did not start"
  assert_lacks "COMMAND RAN"
  try one run --after "$bad" echo COMMAND RAN
  assert_status 125

  # A second attempt at the same command stands in for the first.
  one logs -f "$(one run -d --name retry test -e mended)"
  try one run --after retry true
  assert_status 125
  as user1 touch mended
  SEED=2 one run -d --name retry test -e mended
  try one run --after retry true
  assert_status 125
  one run -d --name retry test -e mended
  one run --after retry true

  echo '{"sch' >"$(journal)/$good.jsonl"
  try one logs
  assert_status 1
  assert_has "$good.jsonl is damaged"
  assert_has "$bad"
  one logs "$good" | grep -qx built
  try one run --after "$good" true
  assert_status 125
}
@test "--after starts a run once the others have succeeded, and never otherwise" { story pipeline; }
@test "--after works with the service" { story served pipeline; }

sweep() {
  local first next other index
  # It exits 0 when it is asked to end, and leaves a process in another session.
  first=$(one run -d --name sweep -g all sh -c 'trap "echo saving; exit 0" TERM; setsid sleep 1000 & echo up; wait')
  await has_logged "$first" up
  for index in 1 2 3; do one run -d --name sweep echo COMMAND RAN $index; done
  one run -d --name sweep -G none sh -c '(env -i setsid sleep 1000 &)'
  next=$(one run -d --after "$first" -G none echo COMMAND RAN)
  other=$(two run -d --name sweep sleep 1000)
  assert_equal "$(one --offer runs | cut -f1 | grep -cx "sweep\|$first\|$other")" 2
  try one cancel "$other"
  assert_status 2
  assert_has "belongs to user2"
  try one cancel --user user2
  assert_status 2
  try one cancel sweep nonesuch
  assert_status 2
  assert_has "no run or reservation 'nonesuch'"
  is_in_state "$first" "is running"

  assert_equal "$(one cancel sweep | wc -l)" 5
  try one logs -f sweep "$next"
  assert_lacks "COMMAND RAN"
  grep -qE "cancelled by (user1|its owner)" <<<"$output"
  assert_has "because run $first (sweep) was cancelled"
  assert_equal "$(grep -c saving <<<"$output")" 1
  await nothing_runs_as user1
  one cancel sweep 2>&1 | grep -q "has already ended"

  await pgrep -x -u user2 sleep
  gpufence cancel "$other" --reason "the fan has failed"
  await sh -c "as user2 gpufence logs $other | grep -q 'cancelled by root: the fan has failed'"
  await is_free -g all
}
@test "cancel ends a whole sweep and nobody else's, and root ends anyone's" { story sweep; }
@test "cancel ends a sweep through the service" { story served sweep; }

foreground() {
  hold user1 a -G 0
  hold user1 b -G 1
  hold user2 c -G 2
  submit user1 waiter -G 2
  await grep -q waiting waiter.log
  assert_equal "$(one --offer gpus | wc -l)" 9
  kill -STOP "$(pid_of a)"
  try one cancel -G 2
  assert_status 2
  one cancel -G 0,2
  has_ended "$(pid_of a)"
  await grep -qE "cancelled by (user1|its owner)" a.log
  gpufence cancel --user user1
  has_ended "$(pid_of b)"
  await has_ended "$(pid_of waiter)"
  await grep -q "by root" waiter.log
  is_busy -G 2
}
@test "cancel ends runs and waiters in the foreground, by GPU and by user" { story foreground; }
@test "cancel ends those through the service" { story served foreground; }

timed() {
  local id status=0
  id=$(one run -d --time 2 sh -c 'trap "" TERM; setsid sleep 1000 & wait')
  two run --time 2 sh -c 'trap "echo a line that is longer than the warning is, and follows it in the file >&2; exit 9" TERM
    sleep 1000 & wait' 2>errors || status=$?
  assert_equal $status 9
  grep -q "will be ended in 1s" errors
  grep -q "time limit" errors
  # What the command leaves behind is limited too, and so is a run with no lease.
  two run --time 1 sh -c 'setsid sleep 1000 >/dev/null 2>&1 &'
  try two run --time 1 -G none sleep 1000
  assert_status 143
  assert_has "time limit"
  assert_equal "$(two run --time 1h echo quick 2>&1)" quick
  await nothing_runs_as user2
  # SIGKILL, after the grace.
  await nothing_runs_as user1
  has_logged "$id" "time limit"
  is_in_state "$id" "reached a limit"
  is_free -g all
}
@test "--time warns, and then ends every process, also one that ignores SIGTERM" { story timed; }

divided() {
  one run -G 4,5 sh -c 'for i in 1 2 3; do gpufence run -d -g 1 --name part gpufence-probe; done >/dev/null
    whole=$(gpufence run -d --after part gpufence-probe); gpufence logs -f $whole >whole
    gpufence cancel $(gpufence run -d -g 1 sleep 1000)'
  assert_equal "$(<"$LAB/home/user1/whole")" "$(gpu_nodes 4 5)"
  assert_equal "$(one logs part | grep -cxF -e "$(gpu_nodes 4)" -e "$(gpu_nodes 5)")" 3
  await nothing_runs_as user1
}
@test "inside a run, detached runs divide its GPUs" { story divided; }

logind() {
  local session=/sys/fs/cgroup/user-61001.slice/session-7.scope
  mkdir -p $session /etc/systemd/logind.conf.d
  echo 0 >$session/cgroup.procs
  printf '[Login]\nKillUserProcesses=no\n' >/etc/systemd/logind.conf
  assert_equal "$(one run -d true 2>&1 >/dev/null)" ""
  printf '[Login]\nKillUserProcesses=yes\n' >/etc/systemd/logind.conf.d/site.conf
  one run -d true 2>&1 | grep "will not survive your logout"
}
@test "where logind would end the run at logout, the submitter is told" {
  start_node --cgroup v2
  run_story logind
}
