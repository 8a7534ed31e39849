#!/usr/bin/env bats
# gpufence status: who holds what, who trespasses, and who waits.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031,SC2317 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service
load lib/slurm

setup() { need jq; }
teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }

# shows JQ-FILTER [USER]
shows() { { as "${2:-root}" gpufence status --json || true; } | jq -c "$1"; }
row() { grep -m 1 -E "^$1 " <<<"$output" | tr -s ' '; }
fits() { (($(LC_ALL=C.UTF-8 wc -L <<<"$output") <= 80)) || fail "too wide:" "$output"; }
# intrude USER: starts a process outside any lease, and sets `intruder`.
intrude() {
  as "$1" sleep 999 &
  intruder=$!
  await grep -qx sleep /proc/$intruder/comm
}

lab() {
  assert_equal "$(shows '[.schema, (.gpus | length), [.gpus[].holders[]], .queue]')" '[1,8,[],[]]'
  hold user1 a -G 0,1
  start_service
  hold user2 b -G 2
  computes_on 0 "$(pid_of a)"
  echo "usage $(gpu_uuid 0) 40960 97" >>/run/gpufence-sim/nvml
  enqueue user3 c -G 2
  enqueue user4 d -g 8
  kill -STOP "$(pid_of d)"

  try as user4 gpufence status
  assert_status 0
  fits
  [[ $(row 0) =~ ^0\ user1\ [0-9a-f]{8}\ [0-9]+[sm]\ namespace\ 40/80G\ 97%\ sleep\ 1000$ ]] || fail "$output"
  [[ $(row 1) =~ ^1\ user1\ .*\ 0/80G\ idle\  ]] || fail "$output"
  [[ $(row 2) =~ ^2\ user2\ [0-9a-f]{8}\ .*\ cgroup ]] || fail "$output"
  assert_equal "$(row 3)" "3 - free 0/80G 0%"
  assert_has "1        user3  GPU 2 "
  assert_has "stopped  user4  8 GPUs"
  assert_equal "$(shows '.gpus[:3] | map([.holders[].user, .idle, .utilisation_percent])')" \
    '[["user1",false,97],["user1",true,0],["user2",true,0]]'
  assert_equal "$(shows '.queue | map([.user, .count, .suspended])')" '[["user3",1,false],["user4",8,true]]'
  assert_equal "$(shows '[.gpus[].id]')" "$(gpufence list --json | jq -c '[.gpus[].id]')"

  local keeper
  keeper=$(keepers)
  kill -STOP "$keeper" # or it would write the record again
  rm "$(grep -l "\"pid\":$(pid_of a)," /dev/shm/*.lease)"
  assert_equal "$(shows '.gpus[0].holders | map(.user)')" '[null]'
  kill -CONT "$keeper"
  finish a
  nobody_holds() { [ "$(shows '.gpus[0].holders')" = '[]' ]; }
  await nobody_holds
}
@test "each GPU has a row with its holder, fence and load, and the queue follows" { story lab; }

trespass() {
  hold user1 a -G 0
  hold user1 b -G 1
  computes_on 0 "$(pid_of a)"
  intrude user1
  computes_on 0 "$intruder"
  cp /bin/sleep Xorg
  ./Xorg 1000 &
  await grep -q Xorg /proc/$!/comm
  echo "graphics $(gpu_uuid 0) $! 5" >>/run/gpufence-sim/nvml
  assert_equal "$(shows '[.gpus[].trespassers[]]')" '[]'

  computes_on 1 "$(pid_of a)"
  intrude user2
  computes_on 0 "$intruder"
  echo "graphics $(gpu_uuid 5) $intruder 5" >>/run/gpufence-sim/nvml
  assert_equal "$(shows '[.gpus[] | [.trespassers[].user]]' user3)" '[["user2"],["user1"],[],[],[],["user2"],[],[]]'
  try as user3 gpufence status
  assert_status 1
  assert_has "trespasser: user2, process $intruder: sleep 999"
  assert_lacks "cannot see"

  mount -o remount,hidepid=2 /proc
  try as user3 gpufence status
  assert_has "cannot see other users' processes"
}
@test "a process on a GPU that its lease or user was not given is a trespasser, and Xorg is not" { story trespass; }

in_a_fence() {
  local fence=$1 script='gpufence status; gpufence status --json >"$TMPDIR/seen.json"'
  hold user2 a -G 1
  intrude user3
  computes_on 6 "$intruder"
  printf 'usage %s 40960 97\n' "$(gpu_uuid 1)" "$(gpu_uuid 6)" >>/run/gpufence-sim/nvml
  try as user1 gpufence run -G 4 --fence "$fence" sh -c "$script"
  assert_equal "$(jq -c '[.gpus[].index]' seen.json)" '[0,1,2,3,4,5,6,7]'
  [[ $(row 1) == "1 "*" sleep 1000" && $(row 4) == "4 user1 "* ]] || fail "$output"
  if [ "$fence" = namespace ]; then
    assert_equal "$(row 6)" "6 - not held - -"
    assert_has "only the service could tell"
    return
  fi
  [[ $(row 1) == *" 40/80G 97% "* ]] || fail "$output"
  assert_equal "$(row 6)" "6 - in use 40/80G 97%"
  assert_has "trespasser: user3, process $intruder: sleep 999"
  assert_lacks note:
}
@test "inside a fence every GPU keeps its index, and one that cannot be seen is not called free" {
  start_node && run_story in_a_fence namespace
}
@test "with the service, it shows a fenced user the load and the trespassers of every GPU" {
  start_node && on_node start_service && run_story in_a_fence cgroup
}

behind_the_guard() {
  start_service
  intrude user2
  computes_on 0 "$intruder"
  hold user1 a -G 0
  echo "usage $(gpu_uuid 0) 40960 97" >>/run/gpufence-sim/nvml
  assert_equal "$(as user3 gpufence-probe)" "$(gpu_nodes {1..7})"
  try as user3 gpufence status
  [[ $(row 0) == "0 user1 "*" 40/80G 97% sleep 1000" ]] || fail "$output"
  assert_has "trespasser: user2, process $intruder, there before the hold: sleep 999"

  mount -o remount,hidepid=2 /proc
  try as user3 gpufence status
  assert_has "trespasser: user2, process $intruder, there before the hold"
  assert_lacks sleep
  assert_equal "$(grep -rls sleep /run/gpufence /var/lib/gpufence)" ""
}
@test "behind the guard it names work that was there before the hold, and shows no command that ps hides" {
  story behind_the_guard
}

a_labs_day() {
  start_service
  as user1 gpufence run -G 0 sh -c 'sleep 777 >/dev/null 2>&1 &'
  hold user2 share -G 1 --memory 10G --name tune --time 2h
  computes_on 1 "$(pid_of share)"
  gpufence drain 2 --reason 'fan is loud'
  as user3 gpufence reserve -G 3 --for 2h >now
  as user3 gpufence reserve -G 4 --for 2h --at 'tomorrow 23:00' --name paper >later
  hold user2 b -G 5
  enqueue user4 c -G 5,6 --name big
  try as user1 gpufence status
  fits
  assert_has "process $(pgrep -f '^sleep 777') keeps the lease"
  [[ $(row 1) == *"/2h"*"tune: sleep 1000" ]] || fail "$output"
  assert_has "share: 10G, and it uses 1000M"
  assert_equal "$(row 2)" "2 - drained 0/80G 0% fan is loud"
  [[ $(row 3) == "3 user3 reserved "* ]] || fail "$output"
  assert_equal "$(row 6)" "6 user4 set aside 0/80G 0% for $(shows '.queue[0].id' | tr -d '"')"
  assert_equal "$(row 7)" "7 - free 0/80G 0%"
  assert_has " 23:00 "
  assert_equal "$(shows '[.node, .queue[0].name, .gpus[1].holders[0].name, .gpus[2].drain_reason, .gpus[0].holders[0].leftover]')" \
    '["gpunode","big","tune","fan is loud",true]'
  assert_equal "$(shows '.reservations | map([.id, .name, .user, .end - .start])')" \
    "[[\"$(<now)\",null,\"user3\",7200],[\"$(<later)\",\"paper\",\"user3\",7200]]"
}
@test "it shows leftovers, shares, drains, reservations and what is set aside" { story a_labs_day; }

without_nvml() {
  echo "init 9" >>/run/gpufence-sim/nvml
  hold user1 a -G 0
  # With no driver behind them, the nodes can only be held by path.
  as user2 /usr/bin/python3 -c 'import os, time
held = [os.open(path, os.O_PATH) for path in ("/dev/nvidia2", "/dev/nvidia3", "/dev/nvidia-uvm")]
open("ready", "w"); time.sleep(1000)' &
  await test -e "$LAB/home/user2/ready"
  assert_equal "$(shows '[.sees_all_processes, (.gpus[:3][] | [.trespassers[].user])]')" '[true,["user2"],["user2"],[]]'
  hold root b -g 6
  assert_equal "$(gpus_of b)" "2 3 4 5 6 7"
  assert_equal "$(shows '.gpus[2].idle')" true
  try as user3 gpufence status
  fits
  assert_has "cannot see other users' processes"
  assert_has "cannot ask NVML"
  assert_lacks idle
}
@test "without NVML it goes by descriptors, and says when it cannot see other users'" {
  need /usr/bin/python3 && story without_nvml
}

instances() {
  hold user1 a -g 2
  assert_equal "$(shows '.gpus[0] | [[.holders[].user], [.mig[] | .holders | length]]')" '[["user1"],[1,1,0,0,0,0,0]]'
  try gpufence status
  fits
  assert_equal "$(grep -c '^MIG-.* user1 ' <<<"$output") $(grep -c '^MIG-.* free ' <<<"$output")" "2 5"
}
@test "MIG instances have rows of their own" { story instances --node mig; }

amd() {
  echo 55 >/sys/bus/pci/devices/0000:0a:00.0/gpu_busy_percent
  echo $((3 << 30)) >/sys/bus/pci/devices/0000:0a:00.0/mem_info_vram_used
  assert_equal "$(shows '.gpus[0] | [.utilisation_percent, .memory_used_bytes]')" '[55,3221225472]'
}
@test "AMD's load comes from sysfs" { story amd --node amd; }

hostile_text() {
  local name=$'"\\\e[2J\n$(touch pwned) \xff 漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字'
  echo 'a"b\c:x:61009:61009::/:/bin/sh' >>/etc/passwd
  cp /bin/sleep "$LAB/bin/${name:0:6}"
  setpriv --reuid 61009 gpufence run --fence env -G 0 "${name:0:6}" 1000 &
  hold user1 a -G 1
  (exec -a "$name" sleep 1000) &
  await grep -qa pwned /proc/$!/cmdline
  computes_on 1 $!
  await is_busy -G 0
  try gpufence status
  assert_has '\x1b[2J'
  assert_lacks $'\e'
  fits
  shows '.gpus[1].trespassers[0].command' | grep -qF '\u001b[2J\n$(touch pwned)'
  try gpufence status --prometheus
  assert_status 0
  assert_has 'user="a\"b\\c"'
  assert_has "gpufence_gpu_trespassers{gpu=\"$(gpu_uuid 1)\"} 1"
  promtool check metrics <<<"$output"
}
@test "escape sequences and quotes stay text, and promtool accepts the metrics" { need promtool && story hostile_text; }

on_a_terminal() {
  echo "usage $(gpu_uuid 0) 1 60" >>/run/gpufence-sim/nvml
  try gpufence status
  assert_lacks $'\e'
  assert_lacks '|'
  TERM=xterm try script -qec 'gpufence status' /dev/null
  assert_has $'\e[32mfree'
  assert_has '60% |||'
  TERM=xterm NO_COLOR=1 try script -qec 'gpufence status' /dev/null
  assert_lacks $'\e'

  gpufence status --watch >frames &
  await grep -q free frames
  hold user1 a
  await grep -q user1 frames
}
@test "colour and bars are for a terminal, NO_COLOR is honoured, and --watch follows changes" { need script && story on_a_terminal; }

screen() { tmux capture-pane -p; }
is_on_screen() { screen | grep -q -- "$1"; }
full_screen() {
  start_service
  hold user1 a -g 7
  as user3 gpufence reserve -G 7 --for 2h --name paper >/dev/null
  printf '%s\n' "usage $(gpu_uuid 0) 61440 97" "sensors $(gpu_uuid 0) 71 312" >>/run/gpufence-sim/nvml
  local seed
  for seed in {1..40}; do
    as user2 gpufence run -d -g 1 sh -c : --config /data/experiments/a/very/long/path/to/base.yaml --seed "$seed"
  done >/dev/null
  tmux new-session -d -x 80 -y 24 'stty -g >before; echo earlier text; gpufence status --watch; echo "exit $?"; stty -g >after; cat'
  tmux set status off
  await is_on_screen 'RESERVED'
  output=$(screen)
  assert_equal "$(row 0)" "0 71C 312W [||||| ] 60/80G [||||||] 97% user1 sleep 1000"
  assert_has "7 of 8 held, 40 waiting"
  assert_has "--seed 1"$'\n'
  assert_has "and 32 more"
  assert_has paper

  tmux resize-window -x 140 -y 60
  await is_on_screen '--seed 40'
  tmux resize-window -x 30 -y 5
  await is_on_screen 'and 6 more'
  tmux resize-window -x 80 -y 24
  tmux send-keys q
  await test -s after
  cmp before after
  assert_equal "$(screen | xargs)" "earlier text exit 0"
  assert_equal "$(tmux display -p '#{alternate_on} #{cursor_flag} #{wrap_flag}')" "0 1 1"
}
@test "--watch fits 80x24 with 40 waiters, follows a resize, and q leaves the terminal as it was" {
  need tmux && story full_screen
}

under_slurm() {
  as user1 srun --quiet --gres=gpu:2 sh -c 'echo $$ >$TMPDIR/a.pid; exec sleep 1000' &
  await test -s a.pid
  computes_on 5 "$(pid_of a)"
  local filter='[.gpus[] | select(.holders != []) | [.index, (.holders[] | .user, .scheduler, .job_id, .command)]]'
  assert_equal "$(shows "$filter" user2)" '[[0,"user1","slurm","1","sleep 1000"],[1,"user1","slurm","1","sleep 1000"]]'
  computes_on 0 "$(pid_of a)"
  assert_equal "$(shows '[.gpus[] | select(.trespassers != []) | .index]')" '[5]'
  try gpufence status
  assert_has "user1  slurm 1"
}
@test "under a real Slurm with no plugin, jobs are holders and can trespass" {
  start_node --cgroup v1 && start_slurm && run_story under_slurm
}

under_htcondor() {
  export CONDOR_CONFIG=ONLY_ENV
  cp /bin/sleep condor_startd && cp /bin/dash condor_starter
  ./condor_startd 1000 &
  printf 'ClusterId = 41\nProcId = 2\n' >job.ad
  ./condor_starter -c "as user1 env _CONDOR_AssignedGPUs=GPU-75da7cd5 _CONDOR_JOB_AD=$PWD/job.ad sleep 1000; :" &
  is_shown() { [ "$(shows '.gpus[5].holders | map([.user, .scheduler, .job_id])')" = '[["user1","htcondor","41.2"]]' ]; }
  await is_shown
  try as user2 gpufence status
  assert_has "other users have jobs here"
}
@test "with no adapter, an HTCondor job is found by its process" { story under_htcondor; }
