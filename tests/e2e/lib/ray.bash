# shellcheck shell=bash
# Real Ray on a simulated node (node.bash), kept small, and kept from looking beyond loopback.
#
#   start_node && furnish_ray
#   as user1 gpufence ray "${SMALL[@]}" python "$RAY_LIB/actors.py"     # on the node, after small_cluster
#
# At start Ray asks a cloud's metadata service where it runs, unless ~/ray_bootstrap_config.yaml exists, and
# finds its own address by routing towards a public one, which ray/sitecustomize.py forestalls.

export RAY_LIB=$LAB/source/tests/e2e/lib/ray

furnish_ray() {
  need ray
  local bin
  bin=$(dirname "$(command -v ray)")
  export RAY_BIN=$bin PYTHONPATH=$RAY_LIB PYTHONDONTWRITEBYTECODE=1 APPTAINERENV_PREPEND_PATH=$bin
  export RAY_USAGE_STATS_ENABLED=0 RAY_memory_monitor_refresh_ms=0 RAY_enable_worker_prestart=0 RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO=0
  # shellcheck disable=SC2016 # for the node's shell
  on_node sh -c 'for home in "$LAB"/home/*; do echo {} >"$home/ray_bootstrap_config.yaml"; done
    ln -s "$RAY_BIN/python" "$RAY_BIN/python3" "$LAB/bin"'
}

# The rest are for use on the node.

# Sets START, options for `ray start --head`, and SMALL, the same for `gpufence ray`.
small_cluster() {
  START=(--object-store-memory=80000000 --include-dashboard=false)
  # shellcheck disable=SC2034 # for the caller
  SMALL=(--start-timeout=600 "${START[@]/#/--ray-option=}")
}

runs_nothing() { ! pgrep --runstates D,R,S,T --euid "$1" >/dev/null; }

# end_ray_of USER: ends a cluster that was started by hand. The node has process ids and users of its own.
end_ray_of() { await killed_all_of "$1"; }
killed_all_of() { pgrep --euid "$1" | xargs -r kill -KILL 2>/dev/null || true; runs_nothing "$1"; }

# Packets for which the node had no route: with loopback alone, any attempt to reach another host.
attempts_to_leave() {
  awk '$1 == "Ip:" { if (column) print $column; else for (i = 1; i <= NF; i++) if ($i == "OutNoRoutes") column = i }' \
    /proc/net/snmp
}
