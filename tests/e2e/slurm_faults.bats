#!/usr/bin/env bats
# As faults.bats, for the Slurm plugin and the login: after each failed system call, a task or login is fenced or does not start.
# shellcheck disable=SC2016,SC2153,SC2154,SC2030,SC2031,SC2317 # quoted commands and most functions run on the node
load lib/common
load lib/node
load lib/slurm
load lib/slurm-modules

setup() { need strace /usr/bin/python3 cc /usr/include/slurm/spank.h; }

teardown() {
  print_slurm_logs
  stop_node
}

# sweep PART STRIDE INDEX: the GPU is the one that the task or login should get.
sweep() {
  local sample=("$2" EIO)
  [ -z "${GPUFENCE_TEST_FAULTS-}" ] || sample=(1 "$GPUFENCE_TEST_FAULTS")
  WITH_ITS_GPU=$(fenced_to "$3") WITH_NO_GPU=$(fenced_to) /usr/bin/python3 -B "$SOURCE/tests/e2e/lib/slurm_sweep.py" "$1" "${sample[@]}"
}

# A plugin that comes before gpufence's, and only waits at the gate.
build_gate_plugin() {
  PATH=/usr/bin:/bin cc -shared -fPIC -o "$LAB/gate.so" -x c - <<END
#include <slurm/spank.h>
#include <stdlib.h>
SPANK_PLUGIN(gate, 1)
int slurm_spank_job_prolog(spank_t s, int n, char** v) { return system("exec $SOURCE/tests/e2e/lib/gate prolog") & 0; }
int slurm_spank_task_init_privileged(spank_t s, int n, char** v) { return system("exec $SOURCE/tests/e2e/lib/gate task") & 0; }
END
}

in_the_plugin() {
  allocate user1 --gres=gpu:1 >/dev/null
  set_config 'mode = "report"'
  assert_equal "$(as user1 srun --jobid 1 gpufence-probe)" "$(gpu_nodes {0..7})"
  set_config
  sweep task 13 0
  sweep prolog 17 1
}
@test "each system call of the prolog and of a task's start fails in turn" {
  BEFORE_SLURM=build_gate_plugin start_plain_slurm --spank "optional $LAB/gate.so" \
    --spank "optional $PREFIX/lib/gpufence/spank_gpufence.so"
  run_story in_the_plugin
}

in_a_login() {
  local helper=$PREFIX/libexec/gpufence/login-helper gate=$SOURCE/tests/e2e/lib/gate
  hold_job user1 --gres=gpu:1 >/dev/null
  assert_equal "$(as user1 ssh -n unadopted gpufence-probe)" "$(gpu_nodes {0..7})"
  echo "session optional pam_exec.so quiet type=open_session $gate module" >>/etc/pam.d/sshd
  set_up_ssh
  sweep module 5 0
  mv "$helper" "$helper.real"
  printf '#!/bin/sh\n%s helper\nexec "$0.real" "$@"\n' "$gate" >"$helper" && chmod 755 "$helper"
  sweep helper 23 0
}
@test "each system call of the PAM module and of its helper fails in turn" {
  start_plain_slurm --ssh --spank "optional $PREFIX/lib/gpufence/spank_gpufence.so"
  run_story in_a_login
}
