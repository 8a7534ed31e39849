# shellcheck shell=bash
# Asking `gpufence doctor`. Load after lib/node; these work on the node and outside it.
#
#   assert_healthy as user1 srun --gres=gpu:1 gpufence doctor     # the whole command: exit 0, at most notes
#   assert_healthy on_node gpufence doctor --pid "$pid"
#   assert_finds mask-missing as user1 ssh gpunode gpufence doctor
#   eval "$(printed_fix mask-missing)"
#
# The output is left in $output. Several tasks may each run doctor; all must be healthy.
# shellcheck disable=SC2154 # `try` sets status and output

assert_healthy() {
  try "$@"
  assert_status 0 && assert_has "ok: " && assert_lacks "warning: " && assert_lacks "error: "
}

# As assert_healthy, with no note either, and nothing left unchecked.
assert_quiet() {
  assert_healthy "$@" && assert_lacks "note: " && assert_lacks "not checked" &&
    assert_equal "$(grep -vc '^ok: ' <<<"$output")" 0
}

# assert_finds "ID..." COMMAND...: exactly these findings, in this order, and the status that goes with them.
assert_finds() {
  try "${@:2}"
  local found expected=0
  found=$(sed -En 's/^(error|warning|note): .* \[([a-z-]+)\]$/\2/p' <<<"$output" | paste -sd ' ')
  assert_equal "$found" "$1" || fail "$output" || return
  if grep -Eq '^(error|warning): ' <<<"$output"; then expected=1; fi
  assert_status "$expected"
}

# printed_fix ID [user|administrator]: the first line to run or add that $output gives for that finding.
printed_fix() {
  awk -v id="[$1]" -v by="  fix (${2:-user})" '
    /^(error|warning|note): / { in_finding = $NF == id }
    /^  [a-z]/ { in_fix = index($0, by) == 1 }
    in_finding && in_fix && sub(/^      /, "") { print; found = 1; exit }
    END { exit !found }' <<<"$output"
}

# idle LAUNCHER...: starts a process under that launcher, which only waits. Its id is then $PID.
idle() {
  local file
  file=$(mktemp -u)
  # shellcheck disable=SC2016 # for that process's shell
  "$@" sh -c 'echo $$ >"$0"; exec sleep 1000' "$file" >/dev/null 2>&1 &
  await test -s "$file"
  PID=$(<"$file")
  await grep -qx sleep "/proc/$PID/comm"
}

# fake_libcuda FILE C_SOURCE: a library that is too large to pass for the toolkit's stub.
fake_libcuda() {
  mkdir -p "${1%/*}"
  PATH=/usr/bin:/bin cc -w -shared -fPIC -Wl,-soname,libcuda.so.1 -o "$1" -x c - <<<"char pad[1 << 21] = {1};
$2"
}
