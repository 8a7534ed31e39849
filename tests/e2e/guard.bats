#!/usr/bin/env bats
# The guard, on simulated nodes. tests/guest/guard.bats has the whole machine, and guard_containers.bats has Podman.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/service
load lib/leases
load lib/nvidia
load lib/guard

teardown() { stop_node; }

on_each_node() {
  local version
  for version in v2 v1 hybrid; do
    echo "on cgroup $version"
    start_node --cgroup $version
    run_story "$@"
    stop_node
  done
}

plain_shell() {
  hold user1 first -G 2
  assert_opens user2 "$(all_but)"
  assert_equal "$(as user2 gpufence-cuda-probe)" "$(gpu_uuids {0..7})"
  finish first

  start_service
  assert_opens user2 "$(all_but)"
  hold user1 job -G 2
  hold user3 other -G 0,7
  assert_opens user2 "$(all_but 0 2 7)"
  assert_equal "$(as user2 gpufence-cuda-probe)" "$(gpu_uuids 1 3 4 5 6)"
  assert_equal "$(as user2 nvidia-smi -L | wc -l)" 5
  assert_equal "$(as user2 unshare --map-root-user gpufence-probe)" "$(all_but 0 2 7)"
  assert_opens user1 "$(all_but 0 7)"
  assert_opens root "$(all_but)"
  finish job
  await opens user2 "$(all_but 0 7)"
}
@test "a plain shell loses the held GPUs, while the holder's other processes and root keep them" {
  need_nvidia
  on_each_node plain_shell
}

by_ssh() { as user2 ssh -n -o StrictHostKeyChecking=no -o LogLevel=error gpunode gpufence-probe; }
by_tmux() { as user2 tmux new-window 'gpufence-probe >seen; tmux wait -S seen' \; wait seen && cat ~user2/seen; }
by_cron() {
  rm -f ~user2/seen /run/crond.{pid,reboot}
  cron -f </dev/null &>/dev/null &
  await test -s ~user2/seen
  kill $!
  cat ~user2/seen
}
ways_in() {
  local way
  ssh-keygen -q -t ed25519 -N '' -f "$LAB/host_key"
  as user2 sh -c 'mkdir -m 700 .ssh && ssh-keygen -q -t ed25519 -N "" -f .ssh/id_ed25519 && cp .ssh/*.pub .ssh/authorized_keys'
  mkdir -p /run/sshd
  "$(command -v sshd)" -f /dev/null -h "$LAB/host_key" -E "$LAB/sshd.log"
  as user2 tmux new-session -d 'sleep 1000' </dev/null &>/dev/null
  # None of the machine's own jobs runs.
  mount -t tmpfs tmpfs /var/spool/cron && mkdir /var/spool/cron/crontabs
  rm -f /etc/cron.d/*
  printf '%s required pam_permit.so\n' auth account session >/etc/pam.d/cron
  echo '@reboot user2 /usr/local/bin/gpufence-probe >seen' >/etc/crontab
  await by_ssh

  configure 'guard = "off"'
  start_service
  hold user1 job -G 2
  for way in by_ssh by_tmux by_cron; do assert_equal "$way $($way)" "$way $(all_but)"; done
  configure
  await opens user2 "$(all_but 2)"
  for way in by_ssh by_tmux by_cron; do assert_equal "$way $($way)" "$way $(all_but 2)"; done
}
@test "ssh, cron and an earlier tmux server are kept out" {
  need sshd cron tmux
  on_each_node ways_in
}

settings() {
  local lifting
  start_service
  hold user1 job -G 2
  for lifting in 'guard = "off"' 'mode = "off"' 'mode = "report"'; do
    assert_opens user2 "$(all_but 2)"
    configure "$lifting"
    await opens user2 "$(all_but)"
    await test ! -e /run/gpufence/guard.json
    assert_equal "$(guard_programs) $(guard_programs /gpufence.slice)" "0 0"
    configure 'guard = "held"'
    await opens user2 "$(all_but 2)"
  done

  configure 'guard = "all"'
  await opens user2 "$(gpu_nodes)"
  assert_opens user1 "$(gpu_nodes 2)"
  assert_opens root "$(all_but)"
  assert_equal "$(as user2 gpufence run -G 5,3 gpufence-cuda-probe)" "$(gpu_uuids 5 3)"
  assert_equal "$(as user2 gpufence run -g 7 gpufence-probe)" "$(all_but 2)"
  await opens user2 "$(gpu_nodes)"
}
@test "the guard follows the settings: held, all, off and report" {
  need_nvidia
  on_each_node settings
}

other_devices() {
  local devices before
  # The same minors under other majors, the neighbours of the GPUs' own, and a block device of a GPU's number.
  mknod -m 666 /dev/near1 c 194 0 && mknod -m 666 /dev/near2 c 196 0 && mknod -m 666 /dev/near3 c 226 200
  mknod -m 666 /dev/near4 b 195 0
  mapfile -t devices < <(find /dev \( -type c -o -type b \) | grep -Ev '/nvidia[0-9]|/card[1-9]|/renderD')
  writable() { as user2 sh -c 'for node; do [ ! -w "$node" ] || echo "$node"; done' sh "${devices[@]}"; }
  before=$(writable)
  output=$before
  assert_has /dev/nvidiactl && assert_has /dev/near4 && assert_has /dev/dri/card0
  configure 'guard = "all"'
  start_service
  hold user1 job -G 2
  assert_opens user2 "$(gpu_nodes)"
  assert_equal "$(writable)" "$before"
}
@test "no other device is affected" { on_each_node other_devices; }

outlasts() {
  start_service
  hold user1 job -G 2
  stop_service KILL
  assert_opens user2 "$(all_but 2)"
  assert_opens user1 "$(all_but)"

  # Neither is wrong for a moment while a new service replaces the guard.
  as user2 bash -c 'until [ -e "$TMPDIR/done" ]; do [ ! -w /dev/nvidia0 ] || exit; done' &
  local stranger=$!
  as user1 bash -c 'until [ -e "$TMPDIR/done" ]; do [ -w /dev/nvidia0 ] || exit; done; exit 0' &
  local holder=$!
  for _ in 1 2 3; do start_service && is_busy -G 2 && stop_service KILL; done
  kill -0 $stranger
  touch "$TMPDIR/done"
  wait $holder
  assert_equal "$(guard_programs) $(guard_programs /gpufence.slice)" "1 1"

  try as user2 gpufence serve --lift-guard
  assert_has "needs root"
  gpufence serve --lift-guard
  assert_opens user2 "$(all_but)"
  assert_equal "$(guard_programs) $(guard_programs /gpufence.slice)" "0 0"
  gpufence serve --lift-guard

  start_service
  await opens user2 "$(all_but 2)"
  stop_service KILL
  finish job
  start_service
  await opens user2 "$(all_but)"
}
@test "it outlasts kill -9 and restarts of the service, and --lift-guard lifts it without one" { on_each_node outlasts; }

no_gpu() {
  configure 'guard = "all"'
  start_service
  as user1 gpufence run -G none true
  assert_equal "$(guard_programs)" 0
  [ ! -e /run/gpufence/guard.json ]
}
@test "on a machine with no GPU, nothing is attached" { start_node --node none && run_story no_gpu; }

not_copied() {
  start_service
  hold user1 job -G 2
  local cgroup
  cgroup=$(sed -n 's/^0:://p' "/proc/$(pid_of job)/cgroup")
  assert_equal "$(python3 "$SOURCE/tests/e2e/lib/device_programs.py" "$cgroup" | wc -l) $(guard_programs "$cgroup")" "1 0"
  assert_equal "$(guard_programs)" 1
}
@test "a new fence does not copy the guard" { start_node --cgroup v2 && run_story not_copied; }

# held_apart ID OTHER [NODES]: a stranger loses the nodes of the first GPU and those, and keeps the rest.
held_apart() {
  local all own other
  all=$(as user2 gpufence-probe)
  start_service
  own=$(as user1 gpufence run -G "$1" gpufence-probe) other=$(as user3 gpufence run -G "$2" gpufence-probe)
  hold user1 job -G "$1"
  assert_equal "$(as user3 gpufence run -G "$2" gpufence-probe)" "$other"
  # shellcheck disable=SC2086 # one node a word
  await opens user2 "$(printf '%s\n' $all | grep -vxF -f <(printf '%s\n' ${own/dri\/card0/} ${3-}) | paste -sd ' ')"
  [ "$(as user2 gpufence-probe)" != "$all" ]
  assert_opens user1 "$all"
}
@test "AMD: a held partition is closed, and its siblings are not" { start_node --node amd && run_story held_apart 1 2; }

mig() {
  local ids uuids
  mapfile -t ids < <(gpufence list --json | jq -r '.gpus[0].mig[].id')
  held_apart "${ids[1]}" "${ids[2]}" "dri/card1 dri/renderD128"
  hold user3 other -G "${ids[2]}"
  as user3 test -w /dev/nvidia0
  as user1 test -w /dev/nvidia0
  try as user2 test -w /dev/nvidia0
  assert_status 1
  uuids=$(as user4 gpufence run -g 1 gpufence-cuda-probe)
  [[ $uuids == MIG-* && $uuids != *' '* ]]
  finish job
  await is_free -G "${ids[1]}"
  as user3 test -w /dev/nvidia0
}
@test "MIG: the parent is open to each instance's holder, and to nobody else" {
  need_nvidia
  start_node --node mig && run_story mig
}

# GPU 0 is /dev/nvidia2.
work_in_progress() {
  start_service
  listen early as user2
  computes_on 0 "$(pid_of early)"
  echo 1 >/sys/module/nvidia_uvm/refcnt
  assert_equal "$(as user3 gpufence run -g 1 gpufence-probe)" "$(gpu_nodes 1)"
  hold user1 job -G 0
  output=$(<"$TMPDIR/job.log")
  assert_has "another process is already computing on GPU 0"
  assert_equal "$(ask early)" 01234567
  assert_opens user2 "$(all_but 0)"

  stop_service KILL
  start_service
  is_busy -G 0
  assert_equal "$(ask early)" 01234567
}
@test "work in progress keeps its GPU, and that user's new processes do not" {
  need_nvidia
  on_each_node work_in_progress
}

indices() {
  local fence
  start_service
  hold user1 job -G 0,2
  assert_equal "$(as user2 gpufence list --json | jq -c '[.gpus[].index]')" '[0,1,2,3,4,5,6,7]'
  is_busy -G 2
  for fence in cgroup namespace landlock env; do
    assert_equal "$fence $(as user2 gpufence run --fence $fence -G 5,3 gpufence-cuda-probe)" "$fence $(gpu_uuids 5 3)"
    assert_equal "$fence $(as user2 gpufence run --fence $fence -G 5,3 sh -c 'eval "$(gpufence env)"; gpufence-cuda-probe')" \
      "$fence $(gpu_uuids 5 3)"
  done
  [ "$1" = all ] || assert_equal "$(as user2 sh -c 'eval "$(gpufence env -G 5,3)"; gpufence-cuda-probe')" "$(gpu_uuids 5 3)"

  # What the guard closed when the fence was set stays closed once the guard opens it.
  listen namespace as user2 gpufence run --fence namespace -G 4
  listen landlock as user2 gpufence run --fence landlock -G 6 --
  as user2 gpufence run --fence env -G 7 sh -c 'until [ -e "$TMPDIR/go" ]; do : >"$TMPDIR/up"; sleep 0.05; done
    gpufence-cuda-probe' >"$TMPDIR/env" &
  await test -e "$TMPDIR/up"
  configure 'guard = "off"'
  await opens user2 "$(all_but)"
  assert_equal "$(ask namespace) $(ask landlock)" "6 4"
  touch "$TMPDIR/go"
  wait $!
  assert_equal "$(<"$TMPDIR/env")" "$(gpu_uuids 7)"
}
indices_under() { configure "guard = \"$1\"" && indices "$1"; }
@test "a GPU keeps its index, and every fence and gpufence env give the right GPUs, under held" {
  need_nvidia
  start_node && run_story indices_under held
}
@test "and under all" {
  need_nvidia
  start_node && run_story indices_under all
}

service_down() {
  local fence
  configure 'guard = "all"'
  start_service
  await opens user2 "$(gpu_nodes)"
  stop_service KILL
  for fence in auto landlock env; do
    try as user2 gpufence run --fence $fence -g 1 echo ran
    assert_status 125
    assert_has "the gpufence service is not running to open it"
  done
  as user2 gpufence run -G none true
}
@test "under all, with the service down, run says so and starts nothing" { start_node && run_story service_down; }

uids_only() {
  start_service_with_uids_only
  listen early as user3
  computes_on 2 "$(pid_of early)"
  echo 1 >/sys/module/nvidia_uvm/refcnt
  hold user1 job -G 2
  assert_equal "$(jq -c '[.tells_cgroups, .tells_processes]' /run/gpufence/guard.json)" '[false,false]'
  assert_opens user2 "$(all_but 2)"
  assert_opens user1 "$(all_but)"
  assert_equal "$(ask early)" 01234567
  assert_opens user3 "$(all_but)"
  finish early
  await opens user3 "$(all_but 2)"
}
@test "where the kernel tells only uids, those count, and work in progress lets its user in until it ends" {
  need cc
  need_nvidia
  start_node && run_story uids_only
}
