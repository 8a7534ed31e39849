#!/usr/bin/env bats
# Run by packages.bats in a throwaway root, which has two revisions of the packages in /opt/1 and /opt/2.
# shellcheck disable=SC2016,SC2153,SC2317 # quoted commands and most functions run on the node
load ../../e2e/lib/common
load ../../e2e/lib/node
load ../../e2e/lib/leases
load ../../e2e/lib/slurm
load ../../e2e/lib/slurm-modules

export PREFIX=/usr

teardown() {
  print_slurm_logs
  stop_node
}

# watch NAME COMMAND...: gives the command a script that reports its GPUs each time that `look` asks.
watch() {
  mkfifo -m 666 "$1".{ask,answer}
  "${@:2}" "while read -r _ <$PWD/$1.ask; do gpufence-probe >$PWD/$1.answer; done" &>"$LAB/log/$1" </dev/null &
}
look() { timeout 60 sh -c 'echo >"$0.ask"; cat "$0.answer"' "$1"; }
new_task() { as user2 srun --gres=gpu:1 gpufence-probe; }
new_login() { as user2 ssh -n unadopted gpufence-probe; }

all_fences_hold() {
  assert_equal "$(look task)" "$(gpu_nodes 0)"
  assert_equal "$(look login)" "$(gpu_nodes 0)"
  assert_equal "$(look leased)" "$(gpu_nodes 7)"
}

story() {
  local all
  all=$(gpu_nodes 0 1 2 3 4 5 6 7)
  printf 'Host unadopted\n  HostName gpunode\n  BindAddress 127.0.1.2\n' >>/etc/ssh/ssh_config
  dpkg --install /opt/1/*.deb
  restart_slurmd
  assert_equal "$(new_task)" "$all"
  assert_equal "$(new_login)" "$all"
  await no_jobs

  set_up_gpufence
  watch task as user1 srun --gres=gpu:1 sh -c
  look task
  watch login as user1 ssh -n unadopted
  watch leased gpufence run -G 7 sh -c
  all_fences_hold

  dpkg --install /opt/2/*.deb
  all_fences_hold
  try gpufence run --wait 0 -G 7 true
  assert_status 75
  assert_equal "$(new_login)" "$(gpu_nodes)"
  assert_equal "$(new_task)" "$(gpu_nodes 1)"

  dpkg --purge gpufence-slurm gpufence
  grep -q pam_gpufence /etc/pam.d/sshd
  grep -q spank_gpufence /etc/slurm/plugstack.conf
  all_fences_hold
  assert_equal "$(new_login)" "$all"
  assert_equal "$(new_task 2>/dev/null)" "$all"
  restart_slurmd
  all_fences_hold
  cancel_jobs
  node_is_in_service
  assert_equal "$(new_task 2>/dev/null)" "$all"
}

@test "install, turn on, upgrade and remove" {
  [ -d /opt/1 ] || skip "runs in a throwaway root: use scripts/test-packages"
  start_node --cgroup "$(slurm_cgroup)"
  start_slurm --ssh --pam "$(pam_lines)"
  run_story story
}
