#!/usr/bin/env bats
# What a newcomer's first commands, and first mistakes, are met with.
# shellcheck disable=SC2154 # `try` sets output
load lib/common
load lib/node
load lib/leases

setup_file() { start_node; }
teardown_file() { stop_node; }

@test "gpufence alone shows the status and three examples" {
  run -0 on_node as user1 gpufence
  assert_has "$(on_node as user1 gpufence status | head -n 1)"
  assert_equal "$(grep -c '^  gpufence .* # ' <<<"$output")" 3
}

@test "a mistyped command or option gets a suggestion, and nonsense gets none" {
  local pair
  for pair in stauts:status rnu:run doc:doctor Run:run kill:cancel --verison:--version; do
    run -2 gpufence "${pair%:*}"
    assert_has "did you mean 'gpufence ${pair#*:}'?"
  done
  for pair in --gpu-idz:--gpu-ids --dryrun:--dry-run --gpu=1:--gpus --wiat=1:--wait; do
    run -125 gpufence run "${pair%:*}" true
    assert_has "did you mean ${pair#*:}?"
  done
  run -2 gpufence python train.py
  assert_lacks "did you mean"
  assert_has "put 'gpufence run' before it"
  run -2 gpufence status --json=yes
  assert_has "--json takes no value"
}

@test "a forgotten count is not taken for a GPU's name" {
  run -125 gpufence run -g python train.py
  assert_lacks "--gpu-ids"
  assert_has "-g 1 python"
}

busy_machine() {
  hold user1 all -g all
  try as user2 gpufence run --wait 1 pyhton train.py
  assert_status 127
  assert_output "gpufence: pyhton: command not found"
  try as user2 gpufence run --wait 1 /etc/passwd
  assert_status 126
  # On a terminal, and while it moves up the queue.
  enqueue user3 first
  script -qec 'as user2 gpufence run true' /dev/null </dev/null >screen &
  await grep -q waiting screen
  finish first
  finish all
  wait $!
  assert_equal "$(<screen)" $'gpufence: waiting for 1 GPU, at place 2 in the queue\r'
}
@test "a command that cannot start does not queue, and a waiter prints one line" {
  need script
  run_story busy_machine
}

completions() {
  local id
  id=$(as user1 gpufence run -d --name sweep -G none true)
  # shellcheck disable=SC2016 # for those shells
  offered() {
    as user1 bash -c '. "$BUILD/share/bash-completion/completions/gpufence"
      COMP_WORDS=(gpufence "$@") COMP_CWORD=$#; _gpufence; echo "${COMPREPLY[*]}"' - "$@"
    as user1 fish --no-config -c 'source $BUILD/share/fish/vendor_completions.d/gpufence.fish
      echo (complete -C "gpufence $argv" | cut -f1)' -- "$@"
  }
  assert_equal "$(offered run -G '' | uniq)" "0 1 2 3 4 5 6 7 none"
  assert_equal "$(offered run -G 0,3 | uniq)" "0,3"
  assert_equal "$(offered logs '' | uniq)" "$id sweep"
  assert_equal "$(offered run --after "$id,sw" | uniq)" "$id,sweep"
}
@test "completion offers the GPUs and the user's runs" {
  need fish
  run_story completions
}
