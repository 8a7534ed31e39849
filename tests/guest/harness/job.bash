# shellcheck shell=bash
# One command in a running guest: the host's side of what `agent` does.

# The variables that a command gets, in the guest and in the chroot alike, as NAME=VALUE words.
test_environment() {
  local name
  for name in CI "${!GPUFENCE_TEST_@}" AWAIT_SECONDS; do
    [ -z "${!name+set}" ] || ENVIRONMENT+=("$name=${!name}")
  done
  ENVIRONMENT+=(HOME=/root USER=root LOGNAME=root LANG=C.UTF-8 "PATH=$BUILD/bin:$GUEST_PATH"
    "GPUFENCE_TEST_BUILD=$BUILD" "GPUFENCE_TEST_SHARED=$SHARED" "GPUFENCE_TEST_CONDA=$CONDA"
    "GPUFENCE_SIM_NVIDIA=$NVIDIA")
}

# The current folder if it is in the checkout, which has the same path inside; otherwise the checkout.
working_folder() {
  case $(pwd -P)/ in
    "$SOURCE"/*) pwd -P ;;
    *) echo "$SOURCE" ;;
  esac
}

# run_job GUEST SECONDS COMMAND...: streams the command's output and returns its status, or 124 at the time limit.
run_job() {
  local guest=$1 limit=$2 job=$1/exchange/$JOB start=$SECONDS status waiter ENVIRONMENT=()
  shift 2
  test_environment
  mkdir "$job"
  : >"$job/output"
  {
    printf 'cd %q || exit 125\n' "$(working_folder)"
    printf '%q ' set -- env -i AWAIT_SECONDS=300 "${ENVIRONMENT[@]}" GPUFENCE_TEST_GUEST="$CGROUP" \
      GPUFENCE_TEST_RESULTS=/run/exchange/results "$@"
    # With the shell still there, death by a signal becomes the usual 128 + N.
    printf '\n"$@"\nexit\n'
  } >"$job/command"
  send "$guest/control" run "$JOB" $((limit + 5))
  await_guest "$guest" "$limit" test -s "$job/status" >/dev/null &
  waiter=$!
  tail -c +1 -s 0.2 -f --pid $waiter "$job/output"
  if wait $waiter; then
    status=$(<"$job/status")
  elif is_running "$guest"; then
    say "stopped at the time limit, after $((SECONDS - start)) s; raise it with --limit"
    status=124
  else
    say "the guest died: $(tail -n 30 "$guest/console" "$guest/qemu.log")"
    status=125
  fi
  return "$status"
}

# Passes TAP through and adds the totals. Tests that were planned but never reported count as failed, and so
# do those that lacked a package: the guest's root is made from our own lists.
count_results() {
  local line planned=0 passed=0 failed=0 skipped=0
  while IFS= read -r line || [ -n "$line" ]; do
    printf '%s\n' "$line"
    case $line in
      1..[0-9]*) planned=${line#1..} ;;
      'ok '*' # skip missing package'*) failed=$((failed + 1)) ;;
      'ok '*' # skip'*) skipped=$((skipped + 1)) ;;
      'ok '*) passed=$((passed + 1)) ;;
      'not ok '*) failed=$((failed + 1)) ;;
    esac
  done
  ((planned <= passed + failed + skipped)) || failed=$((planned - passed - skipped))
  echo "$passed passed, $failed failed, $skipped skipped"
  ((failed == 0))
}
