#!/usr/bin/env bats
# What one user can see and take of another's, with and without hidepid.
# shellcheck disable=SC2016,SC2154 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases

setup() { need jq; }
teardown() { stop_node; }
story() { start_node && run_story "$1"; }

# All that gpufence tells user2, and all that it has stored.
told() {
  as user2 gpufence status
  as user2 gpufence status --json
  as user2 gpufence run -G 0 --wait 0 true 2>&1 || true
  as user2 sh -c 'grep -rh . /dev/shm /run/gpufence'
}
commands() { as "$1" gpufence status --json | jq -c '[.gpus[0].holders[].command, .queue[].command]'; }
shows() { [ "$(commands "$1")" = "$2" ]; }

secrets() {
  as user1 gpufence run -G 0 env HF_TOKEN=hf_secret sleep 1000 &
  await shows user2 '["sleep 1000"]'
  output=$(told)
  assert_lacks hf_secret
  assert_has "user1 for"

  as user1 gpufence run -G 0 python3 private.py 2>/dev/null &
  await shows user2 '["sleep 1000","python3 private.py"]'
  mount -o remount,hidepid=2 /proc
  shows user1 '["sleep 1000","python3 private.py"]'
  shows user2 '[null,null]'
  output=$(told)
  assert_lacks sleep
  assert_lacks private.py
  assert_has user1
}
@test "others see no more of a command than ps shows them" { story secrets; }

leftover() {
  as user1 gpufence run -G 0 sh -c 'sleep 999 >/dev/null & : hf_secret'
  await shows user2 '["sleep 999"]'
}
@test "a lease whose command has ended shows the process that keeps it" { story leftover; }

# job_holds KIND INDEX: as a scheduler's adapter records it.
job_holds() {
  mkdir -p /run/gpufence/holds
  gpufence list --json | jq -c --arg kind "$1" \
    "{schema: 1, kind: \$kind, id: \"7\", job: \"7\", uid: 61001, said_by: \"scheduler\", gpus: [.gpus[$2].pci]}" \
    >"/run/gpufence/holds/$1-7.json"
}

recorded_job() {
  is_free -G 0
  job_holds slurm 0
  # No daemon is running, as while slurmd restarts.
  try as user2 gpufence run -G 0 --wait 0 true
  assert_status 75
  assert_has "user1, in slurm job 7"
  assert_equal "$(as user2 gpufence run printenv GPUFENCE_GPUS)" "$(gpu_uuid 1)"
}
@test "a GPU that the ledger gives to a job is leased to nobody" { story recorded_job; }

hidden_scheduler() {
  printf '#!/bin/sh\n' | install /dev/stdin "$LAB/bin/squeue"
  mount -o remount,hidepid=2 /proc
  is_free -G 1
  local sign choice
  for sign in "job_holds slurm 0" "job_holds pbs 0" "touch /run/slurmd.pid"; do
    $sign
    for choice in -g1 -G0 -G1; do
      try as user2 gpufence run $choice true
      assert_status 125
      assert_has "hands out this node's GPUs"
    done
    rm -f /run/gpufence/holds/* /run/slurmd.pid
  done
}
@test "under hidepid a scheduler's node is still known for one" { story hidden_scheduler; }
