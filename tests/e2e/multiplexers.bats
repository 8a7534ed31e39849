#!/usr/bin/env bats
# Work that goes through tmux or screen is fenced and has a GPU of its own, or is refused.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases

setup() { need tmux screen; }
teardown() { stop_node; }
story() { start_node && run_story "$1"; }

# work NAME: a script that notes what it can open, and stays.
work() { echo "gpufence-probe >\$TMPDIR/$1.new; mv \$TMPDIR/$1.new \$TMPDIR/$1; exec sleep 1000"; }
opened_by() { await test -s "$1" && cat "$1"; }
follow_advice() { as user1 sh -c "${output##*put gpufence inside it: }" >/dev/null; }

running_server() {
  as user1 tmux new -d "$(work plain)" >/dev/null
  assert_equal "$(opened_by plain)" "$(gpu_nodes {0..7})"
  try as user1 gpufence run -G 3 tmux new -d -s train "$(work a)"
  assert_status 125
  is_free -G 3
  follow_advice
  assert_equal "$(opened_by a)" "$(gpu_nodes 3)"
  is_busy -G 3
  as user1 tmux has-session -t train

  try as user1 gpufence run -G 4 -- env A=1 tmux split-window -dt train sh -c "$(work b)" \; rename-window two
  follow_advice
  assert_equal "$(opened_by b)" "$(gpu_nodes 4)"
  try as user1 env CUDA_VISIBLE_DEVICES=6 gpufence run tmux new -d "$(work c)"
  follow_advice
  assert_equal "$(opened_by c)" "$(gpu_nodes 6)"
  try as user1 gpufence run -G 5 tmux send-keys -t train true Enter
  assert_status 125
  assert_has "gpufence run -G 5 "
}
@test "tmux with a server running is refused, and the printed command works" { story running_server; }

no_server() {
  try as user1 gpufence run tmux new -d "$(work a)"
  assert_status 125
  follow_advice
  assert_equal "$(opened_by a)" "$(gpu_nodes 0)"
  as user1 tmux new -d gpufence run sh -c "$(work b)"
  assert_equal "$(opened_by b)" "$(gpu_nodes 1)"
}
@test "tmux with no server is refused too, so that later runs get GPUs of their own" { story no_server; }

# later_window COMMAND...: which opens a window in a server that runs inside a lease of GPU 2.
later_window() {
  "$@" sh -c 'cd $TMPDIR; gpufence run true 2>said; gpufence run -g 1 true 2>>said; gpufence run -G 0 gpufence-probe >named'
  assert_equal "$(opened_by named)" "$(gpu_nodes 2)"
  assert_equal "$(grep -c "server was started inside a gpufence run" said)" 2
}

own_server() {
  as user1 gpufence run -G 2 tmux -L own new -d gpufence run sh -c "$(work a)" >/dev/null
  assert_equal "$(opened_by a)" "$(gpu_nodes 2)"
  try as user1 gpufence run -G 3 tmux -L own new -d true
  assert_status 125
  later_window as user1 tmux -L own new -d
}
@test "a tmux server of its own is fenced, and a later run in it does not share its GPU" { story own_server; }

server_from_a_shell() {
  as user1 gpufence run -G 2 sh -c 'tmux new -d sleep 1000' >/dev/null
  later_window as user1 tmux new -d
}
@test "nor in a server that a fenced shell started" { story server_from_a_shell; }

with_screen() {
  export SCREENDIR=$LAB/home/user1/screens
  as user1 gpufence run -G 2 screen -dmS own sh -c "$(work a)" >/dev/null
  assert_equal "$(opened_by a)" "$(gpu_nodes 2)"
  later_window as user1 screen -S own -X screen

  as user1 screen -dmS shared sh -c 'echo $STY >$TMPDIR/session; exec sleep 1000' >/dev/null
  STY=$(opened_by session)
  try as user1 gpufence run -G 3 screen -S shared -X screen true
  assert_status 125
  export STY
  try as user1 gpufence run -G 3 screen -t train sh -c "$(work b)"
  assert_status 125
  follow_advice
  assert_equal "$(opened_by b)" "$(gpu_nodes 3)"
}
@test "screen: a new session is fenced, and a window in a running one is refused" { story with_screen; }
