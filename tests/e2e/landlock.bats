#!/usr/bin/env bats
# When `auto` takes the landlock fence, and what works inside it. fences.bats shows what it closes.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # commands in quotes are for another shell; `try` sets output
load lib/common
load lib/node
load lib/fences
load lib/doctor
load lib/nvidia

teardown() { stop_node; }

# chosen [ARGUMENTS OF run...]: the fence that user1 gets.
chosen() { fenced --dry-run -G 0 "${@:-true}" | sed -n 's/^fence: \([a-z0-9]*\).*/\1/ip'; }

project_group() {
  unfenced sh -c 'mkdir a b; echo x >a/data; chgrp lab a/data; chmod 660 a/data'
  fenced -G 0 --fence namespace cp -p a/data lost
  fenced -G 0 sh -ec 'cp -p a/data kept; echo y >new; chgrp lab new; ln a/data b/linked'
  assert_equal "$(unfenced stat -c %G lost kept new b/linked | paste -sd ' ')" "user1 lab lab lab"
  assert_equal "$(unfenced gpufence-probe)" "$(all_gpu_nodes)"
  assert_equal "$(fenced -G 0 gpufence-probe)" "$(gpu_nodes 0)"
}
@test "cp -p and chgrp keep a project's group, which the namespace fence loses" { under landlock project_group; }

preference() {
  assert_equal "$(chosen)" landlock
  assert_equal "$(WHO=user3 chosen)" namespace
  assert_equal "$(chosen /opt/bin/apptainer exec image true)" namespace
  assert_equal "$(chosen sh -c 'singularity exec image true')" namespace
  assert_equal "$(MODULEPATH=/opt/modules chosen)" namespace
  install /bin/true "$LAB/bin/enroot"
  assert_equal "$(chosen)" namespace
}
@test "auto prefers it for a user with groups, unless a container runtime may be needed" { under landlock preference; }

amd_gpus() {
  assert_equal "$(chosen)" namespace
  try fenced --fence landlock -G 0 true
  assert_status 0
  assert_has "ROCm will not start"
}
@test "auto does not prefer it where an AMD GPU must be closed" { under landlock amd_gpus --node amd; }

# The settings and the refusals are staged. AppArmor lets unshare succeed, and denies what follows.
forbidden_namespace() {
  local show=(gpufence run -G 3 sh -c 'echo $GPUFENCE_FENCE $(id -un) $(gpufence-probe)')
  export ASAN_OPTIONS=detect_leaks=0
  try as user3 strace -f -o /dev/null -e inject=unshare:error=ENOSPC "${show[@]}"
  assert_output "landlock user3 $(gpu_nodes 3)"
  mount -t tmpfs tmpfs /proc/sys/kernel
  echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
  try as user3 strace -f -o /dev/null -e inject=mount:error=EACCES "${show[@]}"
  assert_output "landlock user3 $(gpu_nodes 3)"
  try as user3 "${show[@]}"
  assert_output "namespace user3 $(gpu_nodes 3)"
}
@test "auto takes it where user namespaces are turned off, or AppArmor forbids them" {
  need strace && under landlock forbidden_namespace
}

rules_without_effect() {
  ASAN_OPTIONS=detect_leaks=0 try unfenced strace -o /dev/null -e inject=landlock_restrict_self:retval=0 \
    gpufence run -G 0 echo COMMAND RAN
  assert_status 125
  assert_has "the fence does not hold"
  assert_lacks "COMMAND RAN"
}
@test "rules that do not take effect stop the launch" { need strace && under landlock rules_without_effect; }

own_commands() {
  export ASAN_OPTIONS=detect_leaks=0
  assert_equal "$(fenced -G 5,2 env -i "$BUILD/bin/gpufence" list --json | jq -r '.gpus[] | "\(.index) \(.id)"')" \
    "0 $(gpu_uuid 2)"$'\n'"1 $(gpu_uuid 5)"
  assert_healthy fenced -G 5,2 gpufence doctor
  assert_lacks "not checked"
  assert_equal "$(fenced -G 5,2 gpufence status --json | jq '.gpus | length')" 8
  try fenced -G 5,2 gpufence status
  assert_has user1
  try fenced -G 5,2 gpufence run --fence namespace -G 0 true
  assert_status 125
  assert_has "landlock fence forbids mounts"

  # Those two are nvidia7 and nvidia0. Without a driver, an open that reaches them gives ENXIO.
  unfenced strace -f -o trace -e trace=open,openat gpufence run -G 5,2 sh -ec \
    'gpufence list; gpufence doctor --node; gpufence env; gpufence run -G 0 gpufence list' >/dev/null
  grep -q '/dev/nvidia2".*EACCES' "$LAB/home/user1/trace"
  assert_equal "$(grep -E '/dev/(nvidia[0-9]|dri/(card|render))' "$LAB/home/user1/trace" | grep -v 'O_PATH\|EACCES')" ""
}
@test "list, doctor, status and a nested run are right inside it, and a look at the node opens no permitted GPU" {
  need strace && under landlock own_commands
}

doctor_from_outside() {
  fenced -G 3 sh -c 'echo $$ >"$TMPDIR/pid"; exec sleep 1000' >/dev/null 2>&1 &
  await test -s pid
  assert_healthy gpufence doctor --pid "$(<pid)"
  assert_has "it is in a landlock fence"
}
@test "from outside, doctor says that it cannot ask the fence" { under landlock doctor_from_outside; }

real_libraries() {
  assert_equal "$(unfenced gpufence-cuda-probe | wc -w)" 8
  assert_equal "$(fenced -G 5,2 gpufence-cuda-probe)" "$(gpu_uuids 5 2)"
  assert_equal "$(fenced -G 5 env -u CUDA_VISIBLE_DEVICES gpufence-cuda-probe)" "$(gpu_uuids 5)"
  try fenced -G 5,2 gpufence selftest
  assert_status 0
  assert_equal "$(awk '$1 == "landlock" { print $3, $4 }' <<<"$output" | uniq -c | xargs)" "4 ok ok"
}
@test "NVIDIA's libraries see only the job's GPUs, and selftest passes inside it" {
  need_nvidia && under landlock real_libraries
}
