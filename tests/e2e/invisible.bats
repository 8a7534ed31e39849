#!/usr/bin/env bats
# Apart from the GPUs, a command under `gpufence run` cannot tell the difference.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/fences

teardown() { stop_node; }

# same_in_fence SCRIPT: it succeeds, and prints the same with and without the fence.
same_in_fence() {
  local plain
  plain=$(unfenced bash -ec "$1")
  try fenced -G 0 bash -ec "$1"
  assert_status 0
  assert_output "$plain"
}

process_is_unchanged() {
  try fenced -G 0 sh -c 'exit 42'
  assert_status 42
  assert_output ""
  try fenced -G 0 no-such-program
  assert_status 127
  try fenced -G 0 /etc/passwd
  assert_status 126
  assert_equal "$(printf 'a\nb' | fenced -G 0 cat)" $'a\nb'
  assert_equal "$(fenced -G 0 printf '[%s]' 'a b' '' -G --help)" "[a b][][-G][--help]"
  umask 027
  trap '' USR2
  same_in_fence 'id -u; id -g; pwd -P; umask; ulimit -a | grep -v "^file locks"; ls /proc/self/fd; touch new; stat -c %U new
    grep -E "^(Sig(Blk|Ign)|Cap(Prm|Eff|Amb))" /proc/self/status'

  # A parent sees death by a signal, not an exit status of 128 and more.
  assert_equal "$(unfenced /usr/bin/python3 -c 'import subprocess as s
print(s.call(["gpufence", "run", "-G", "0", "sh", "-c", "kill -QUIT $$"]))')" -3
  local signal status
  for signal in TERM HUP USR1; do
    as "$WHO" gpufence run -G 0 sh -c "trap 'exit 9' $signal; : >$signal; while :; do sleep 0.05; done" &
    await test -e "$LAB/home/$WHO/$signal"
    kill -$signal $!
    wait $! && status=0 || status=$?
    assert_status 9
  done
}
@test "cgroup2: exit status, signals, stdin, uid and folder are unchanged" { need /usr/bin/python3 && under cgroup2 process_is_unchanged; }
@test "cgroup1: exit status, signals, stdin, uid and folder are unchanged" { need /usr/bin/python3 && under cgroup1 process_is_unchanged; }
@test "namespace: exit status, signals, stdin, uid and folder are unchanged" { need /usr/bin/python3 && under namespace process_is_unchanged; }
@test "landlock: exit status, signals, stdin, uid and folder are unchanged" { need /usr/bin/python3 && under landlock process_is_unchanged; }

other_devices_are_unchanged() {
  local devices='/dev/fuse /dev/infiniband/uverbs0 /dev/loop-control /dev/loop0'
  # shellcheck disable=SC2086
  chmod 666 $devices
  assert_equal "$(fenced -G 0 sh -c "gpufence-probe $devices")" "fuse infiniband/uverbs0 loop-control loop0"
  same_in_fence 'head -c 4 /dev/urandom | wc -c; echo >/dev/null; cat /dev/stdin /dev/fd/0 <<<text; stat -c %i /dev/full'
  echo outside >/dev/shm/from-outside
  assert_equal "$(fenced -G 0 sh -c 'cat /dev/shm/from-outside; echo inside >/dev/shm/from-inside')" outside
  assert_equal "$(</dev/shm/from-inside)" inside
}
@test "cgroup2: /dev/shm, loop, FUSE and InfiniBand are unchanged" { under cgroup2 other_devices_are_unchanged; }
@test "cgroup1: /dev/shm, loop, FUSE and InfiniBand are unchanged" { under cgroup1 other_devices_are_unchanged; }
@test "namespace: /dev/shm, loop, FUSE and InfiniBand are unchanged" { under namespace other_devices_are_unchanged; }
@test "landlock: /dev/shm, loop, FUSE and InfiniBand are unchanged" { under landlock other_devices_are_unchanged; }

keys() { unfenced tmux send-keys "$@"; }
screen_shows() { [[ $(unfenced tmux capture-pane -p) =~ $1 ]]; }
see() { await screen_shows "$1" || fail "$(unfenced tmux capture-pane -p)"; }

job_control() {
  unfenced tmux new-session -d -x 120 -y 40 'PS1="\$?> " bash --norc' >/dev/null
  see '0>'
  keys 'gpufence run -G 0 sh -c "tty -s && stty size >/dev/tty && echo named >\$(tty) && exec tr a-z A-Z"' Enter
  see $'(39|40) 120\nnamed'
  keys first Enter
  see FIRST
  keys C-z
  see 'Stopped.*148>'
  keys fg Enter
  see $'fg\ngpufence run'
  keys second Enter
  see SECOND
  keys C-c
  see '130>'
}
@test "cgroup2: the terminal, Ctrl-Z, fg and Ctrl-C work" { need tmux && under cgroup2 job_control; }
@test "cgroup1: the terminal, Ctrl-Z, fg and Ctrl-C work" { need tmux && under cgroup1 job_control; }
@test "namespace: the terminal, Ctrl-Z, fg and Ctrl-C work" { need tmux && under namespace job_control; }
@test "landlock: the terminal, Ctrl-Z, fg and Ctrl-C work" { need tmux && under landlock job_control; }

tmux_inside() {
  assert_equal "$(stat -c %a /dev/pts/ptmx)" 0
  fenced -G 3 timeout 60 tmux -L own new-session -d '{ tty; gpufence-probe; } >seen; tmux wait-for -S done; cat' \; wait-for 'done'
  [[ $(head -n 1 "$LAB/home/user1/seen") == /dev/pts/* ]]
  assert_equal "$(tail -n 1 "$LAB/home/user1/seen")" "$(gpu_nodes 3)"
}
@test "namespace: tmux starts although ptmxmode is 000, and its panes are fenced" { need tmux && under namespace tmux_inside; }

ssh_inside() {
  mkdir -p /etc/ssh/ssh_config.d /run/sshd
  echo 'Include /etc/ssh/ssh_config.d/*.conf' >/etc/ssh/ssh_config
  printf 'Host cluster\n  HostName gpunode\n  Port 2222\n' >/etc/ssh/ssh_config.d/site.conf
  ssh-keygen -q -t ed25519 -N '' -f "$LAB/host_key"
  echo "[gpunode]:2222 $(<"$LAB/host_key.pub")" >/etc/ssh/ssh_known_hosts
  unfenced sh -c 'mkdir -m 700 .ssh && ssh-keygen -q -t ed25519 -N "" -f .ssh/id_ed25519 && cp .ssh/*.pub .ssh/authorized_keys'
  "$(command -v sshd)" -f /dev/null -p 2222 -h "$LAB/host_key" -E "$LAB/sshd.log"
  await grep -q listening "$LAB/sshd.log"

  try unfenced unshare --user --map-current-user ssh cluster id -un
  assert_has "Bad owner or permissions"
  same_in_fence 'ssh cluster id -un'
  assert_output user1
}
@test "namespace: ssh still accepts root's configuration files" { need ssh sshd && under namespace ssh_inside; }

# The message is large enough for Open MPI to try reading it straight from the other rank's memory.
two_ranks() {
  mpicc -x c -o "$LAB/bin/exchange" - <<'END'
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char** argv) {
  static int sent[1 << 20], received[1 << 20];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  sent[1 << 19] = 100 + rank;
  MPI_Sendrecv(sent, 1 << 20, MPI_INT, 1 - rank, 0, received, 1 << 20, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  printf("%d got %d in %s\n", rank, received[1 << 19], getenv("GPUFENCE_FENCE"));
  return MPI_Finalize();
}
END
  enter_job 0 1
  try unfenced timeout 120 mpirun --mca oob_tcp_if_include lo --oversubscribe --bind-to none -n 2 gpufence run exchange
  assert_status 0
  assert_equal "$(sort <<<"$output")" $'0 got 101 in namespace\n1 got 100 in namespace'
}
@test "namespace: two Open MPI ranks, each in its own fence, exchange messages" { need mpirun mpicc && under namespace two_ranks; }

env_in_real_shells() {
  local show='printenv CUDA_VISIBLE_DEVICES GPUFENCE_FENCE ROCR_VISIBLE_DEVICES' expected=$'5,2\nenv'
  export ROCR_VISIBLE_DEVICES=7
  try unfenced sh -c 'eval "$(gpufence env -G 5,2 --shell sh)"; '"$show"
  assert_output "$expected"
  try unfenced tcsh -fc 'eval "`gpufence env -G 5,2 --shell csh`"; env '"$show"
  assert_output "$expected"
  try unfenced fish --no-config -c 'gpufence env -G 5,2 --shell fish | source; '"$show"
  assert_output "$expected"
  assert_equal "$(unfenced sh -c 'eval "$(gpufence env -G none --shell sh)"; echo "[${CUDA_VISIBLE_DEVICES-unset}]"')" "[]"
}
@test "sh, tcsh and fish can each evaluate what env prints" { need tcsh fish && under namespace env_in_real_shells; }
