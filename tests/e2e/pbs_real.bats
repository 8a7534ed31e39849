#!/usr/bin/env bats
# The PBS hook on a real OpenPBS, where one is installed (lib/pbs.bash). pbs.bats needs none.
# shellcheck disable=SC2016,SC2154 # jobs expand their own variables; `try` sets output
load lib/common
load lib/node
load lib/images
load lib/doctor
load lib/pbs

setup() { need_pbs; }
teardown() {
  [ -n "${BATS_TEST_COMPLETED-}" ] || [ -z "${NODE_ROOT-}" ] || tail -n 40 "$NODE_ROOT$LAB"/pbs/{mom,sched,server}_logs/* || true
  stop_node
}

# start_job USER NGPUS NAME [SCRIPT]: prints its id. It writes what SCRIPT prints to NAME, and then stays.
# Unless NCPUS says so it takes no CPU, because the stock hook can at any time put the machine's own number of those on the node.
start_job() {
  printf '{ %s; } >%s.new 2>&1; mv %s.new %s; exec sleep infinity\n' "${4:-gpufence-probe}" "$LAB/tmp/$3"{,,} |
    as "$1" qsub -l "select=1:ncpus=${NCPUS:-0}:ngpus=$2" -o /dev/null -e /dev/null
}
saw() { await test -e "$LAB/tmp/$1" && cat "$LAB/tmp/$1"; }
end_all_jobs() { await all_are_deleted; }
all_are_deleted() { nothing_is_queued || { qselect | xargs qdel 2>/dev/null && false; }; }

# five_ways EXPECTED: what a job with one GPU can open, by each way in.
five_ways() {
  local job
  printf '%s\n' '#!/bin/sh' 'gpufence-probe >>$HOME/ways' >"$LAB/bin/note"
  chmod 755 "$LAB/bin/note"
  job=$(NCPUS=1 start_job user1 1 ways "$LAB/bin/note; pbsdsh $LAB/bin/note; pbs_tmrsh gpunode $LAB/bin/note; cat ways; rm ways")
  assert_equal "$(saw ways)" "$(printf '%s\n' "$1" "$1" "$1")"
  assert_equal "$(as user1 setsid -w pbs_attach -j "$job" gpufence-probe)" "$1"
  end_all_jobs
  rm "$LAB/tmp/ways"
  try as user1 script -qec 'qsub -I -l select=1:ngpus=1 -- /usr/local/bin/gpufence-probe' /dev/null < <(sleep 60)
  assert_has $'\n'"$1"$'\r'
  await nothing_is_queued
}

only_counted() {
  start_pbs 8
  five_ways "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  start_job user1 1 unchosen 'gpufence run true'
  output=$(saw unchosen)
  assert_has "PBS only counts GPUs"
  end_all_jobs

  install_hook
  five_ways "$(gpu_nodes 0)"
  local first second
  first=$(start_job user1 2 first 'setsid -f sleep 4321; echo $CUDA_VISIBLE_DEVICES; gpufence-probe')
  assert_equal "$(saw first)" "0,1"$'\n'"$(gpu_nodes 0 1)"
  second=$(start_job user2 1 second)
  assert_equal "$(saw second)" "$(gpu_nodes 2)"
  start_job user3 0 none
  assert_equal "$(saw none)" "$(gpu_nodes)"
  start_job user4 1 doctor 'gpufence doctor'
  assert_healthy saw doctor
  assert_quiet gpufence doctor --node
  assert_has "PBS hook"

  # The jobs live through a restart, and keep their GPUs.
  restart_mom INT -p
  assert_equal "$(as user2 setsid -w pbs_attach -j "$second" gpufence-probe)" "$(gpu_nodes 2)"
  qdel "$first"
  await test ! -e "/run/gpufence/holds/pbs-$first.json"
  assert_equal "$(pgrep -fc '^sleep 4321')" 0
  start_job user1 3 third
  assert_equal "$(saw third)" "$(gpu_nodes 0 1 4)"

  # They do not live through this one, and the server has forgotten one of them by then.
  kill -STOP "$(<"$LAB/pbs/mom_priv/mom.lock")"
  qdel -W force "$second"
  rm -r "$LAB/pbs/mom_priv/jobs/$second".*
  # gpufence kills nothing for a job that merely has no file.
  xargs -r kill -KILL <"/sys/fs/cgroup$([ ! -d /sys/fs/cgroup/devices ] || echo /devices)/gpufence.pbs.$second/cgroup.procs"
  restart_mom KILL -r
  await test ! -e "/run/gpufence/holds/pbs-$second.json"
  end_all_jobs
  assert_equal "$(ls /run/gpufence/holds)$(find /sys/fs/cgroup -name 'gpufence.pbs.*')" ""
}

@test "where PBS only counts GPUs, the hook chooses, fences every way in, and frees them: cgroup v2" {
  start_node --cgroup v2
  run_story only_counted
}

@test "the same on cgroup v1" {
  start_node --cgroup v1
  run_story only_counted
}

# All that a job needs, but for loop devices.
tight_list() {
  echo '["c 1:* rwm", "c 5:* rwm", "c 136:* rwm", ["fuse", "rwm"], ["nvidiactl", "rwm"], ["nvidia-uvm", "rwm"]'"${1-}]"
}

use_stock_hook() {
  configure_stock_hook "$1"
  restart_mom
}

follows_the_stock_hook() {
  start_pbs 8
  use_stock_hook "$(tight_list ', "c 226:* rwm"')"
  start_job user1 1 alone 'gpufence-probe; echo $CUDA_VISIBLE_DEVICES; gpufence run gpufence-probe; gpufence job'
  output=$(saw alone)
  local index
  index=$(for index in {0..7}; do [[ $output != *"$(gpu_uuid "$index")"* ]] || echo "$index"; done)
  assert_has "dri/renderD128 dri/renderD129 dri/renderD130"
  assert_has $'\n'"$(gpu_nodes "$index")"$'\n'
  assert_has "Source:  $LAB/pbs/aux/"
  end_all_jobs

  install_hook
  five_ways "$(gpu_nodes "$index")"
  configure_stock_hook '["b *:* rwm", "c *:* rwm"]' # as it is shipped
  local n
  for n in 1 2 3; do
    start_job user1 2 "job$n" 'echo $GPUFENCE_GPUS; sed -n "s/^CUDA_VISIBLE_DEVICES=//p" $PBS_NODEFILE.env; gpufence-probe | wc -w'
    assert_equal "$(saw "job$n" | uniq | sed 1d)" 7
  done
  assert_equal "$(head -qn 1 "$LAB"/tmp/job? | tr , '\n' | sort -u | wc -l)" 6
}

@test "where the stock hook chooses, run follows it with no administrator, and so does the hook" {
  # The stock hook gives out only GPUs on the machine's own NUMA nodes.
  jq '.gpus[].numa_node = 0' "$SOURCE/sim/nodes/nvidia8.json" >"$BATS_TEST_TMPDIR/node.json"
  start_node --node "$BATS_TEST_TMPDIR/node.json" --cgroup v1
  run_story follows_the_stock_hook
}

# Prints the MIG capabilities that the job can open, and whether it gets a loop device and a container.
mig_job() {
  echo 'gpufence-probe /dev/nvidia-caps/*[0-9][0-9] | wc -w; gpufence-probe /dev/nvidia-caps/*[0-9][0-9]' \
    '; flock $HOME sh -c "PATH=/usr/sbin; losetup -d \$(losetup -rf --show '"$IMAGES"'/plain.sif)" && echo loop' \
    "; apptainer --silent exec $IMAGES/plain.sif sh -c 'gpufence-probe /dev/nvidia-caps/*[0-9][0-9]'"
}

seven_instances() {
  chmod 666 /dev/loop* # stands in for Singularity's setuid starter
  start_pbs 7
  if [ "$1" = stock ]; then
    use_stock_hook "$(tight_list)"
    start_job user1 1 before "$(mig_job)"
    output=$(saw before)
    assert_has "loop device: Operation not permitted"
    end_all_jobs
    use_stock_hook "$(tight_list ", $(gpufence setup pbs | sed -n 's/^#   In it, add \(.*loop.*\) to "allow"$/\1/p')")"
  else
    start_job user1 1 before "$(mig_job)"
    assert_equal "$(saw before | head -n 1)" 14
    end_all_jobs
  fi
  install_hook
  local n own
  for n in {1..7}; do start_job user1 1 "job$n" "$(mig_job)"; done
  for n in {1..7}; do
    own=$(saw "job$n" | sed -n 2p)
    assert_equal "$(saw "job$n")" "$(printf '%s\n' 2 "$own" loop "$own")"
  done
  assert_equal "$(awk 'FNR == 2' "$LAB"/tmp/job? | sort -u | wc -l)" 7
  assert_healthy gpufence doctor --pid "$(pgrep -n -u user1 -x sleep)"
}

@test "seven jobs on seven MIG instances each attach a loop device and start a SIF image: the stock hook" {
  start_node --node mig --cgroup v1
  start_apptainer
  run_story seven_instances stock
}

@test "the same where PBS only counts, on cgroup v2" {
  start_node --node mig --cgroup v2
  start_apptainer
  run_story seven_instances counted
}
