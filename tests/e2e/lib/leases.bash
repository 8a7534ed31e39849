# shellcheck shell=bash
# Jobs that hold GPUs for as long as a test wants. Load after lib/node; call these on the node.

# submit USER NAME ARGUMENTS OF run...: in the background. Once it has its GPUs it adds its name to
# $TMPDIR/order and writes NAME.gpus; it then stays until `finish`. Its messages go to NAME.log.
submit() {
  [ -e "$TMPDIR/order" ] || install -m 666 /dev/null "$TMPDIR/order"
  # shellcheck disable=SC2016 # for the job's shell
  as "$1" gpufence run "${@:3}" sh -c 'cd "$TMPDIR"; echo "$0" >>order; echo "$GPUFENCE_GPUS" >"$0.gpus"
    exec sleep 1000' "$2" </dev/null >"$TMPDIR/$2.log" 2>&1 &
  echo $! >"$TMPDIR/$2.pid"
  disown
}

has_started() { [ -s "$TMPDIR/$1.gpus" ]; }
pid_of() { cat "$TMPDIR/$1.pid"; }
is_queued() { grep -qs "\"pid\":$(pid_of "$1")," /dev/shm/gpufence-*.ticket /run/gpufence/queue/*.json; }

# hold and enqueue: as submit, and return once it has started, or is in the queue.
hold() { submit "$@" && await has_started "$2"; }
enqueue() { submit "$@" && await is_queued "$2"; }

finish() {
  kill -9 "$(pid_of "$1")"
  await has_ended "$(pid_of "$1")"
}

# gpus_of NAME: its indices on nvidia8, such as "0 1".
gpus_of() {
  local index
  for index in {0..7}; do
    if grep -q "$(gpu_uuid "$index")" "$TMPDIR/$1.gpus"; then echo "$index"; fi
  done | paste -sd ' '
}

# is_free ARGUMENTS OF run..., is_busy ARGUMENTS OF run...: as user4 finds it.
is_free() { as user4 gpufence run --wait 0 "$@" true 2>/dev/null; }
is_busy() {
  local status=0
  is_free "$@" || status=$?
  ((status == 75))
}

# names_holder TEXT ARGUMENTS OF run...: whether someone who cannot have those GPUs is told that.
names_holder() { [[ $(as user4 gpufence run --wait 0 "${@:2}" true 2>&1) == *"$1"* ]]; }

keepers() { pgrep --runstates R,S,D -x gpufence-lease; }
no_keeper_is_left() { ! keepers >/dev/null; }
kill_keepers() {
  # shellcheck disable=SC2046 # process ids, in the node's own PID namespace
  kill -9 $(keepers)
  await no_keeper_is_left
}
no_record_is_left() { [ -z "$(find /dev/shm -name 'gpufence-*')" ]; }

# computes_on INDEX PID: has the stand-in NVML report that.
computes_on() { echo "compute $(gpu_uuid "$1") $2 1000" >>/run/gpufence-sim/nvml; }
