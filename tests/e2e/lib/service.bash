# shellcheck shell=bash
# The root service on a simulated node. Load after lib/node; call these on the node, in a story or by on_node.

# start_service [WRAPPER...]
# shellcheck disable=SC2120
start_service() {
  setsid "$@" gpufence serve </dev/null >>"$LAB/service.log" 2>&1 &
  echo $! >"$LAB/service.pid"
  disown
  await service_answers
}

service_answers() { as user1 gpufence run --dry-run --fence cgroup -G none true >/dev/null 2>&1; }

# stop_service [SIGNAL]
stop_service() {
  local pid
  pid=$(<"$LAB/service.pid")
  kill "-${1:-TERM}" "$pid"
  await has_ended "$pid"
}

# Returns once the monitor has looked, and the guard has followed.
look_now() { gpufence status >/dev/null || (($? == 1)); }
