# shellcheck shell=bash
# A real OpenPBS on a simulated node. No distribution packages it, so this uses one that is installed already:
# in $GPUFENCE_TEST_PBS, or in /opt/pbs. Load after lib/node; but for need_pbs, call these on the node.

need_pbs() {
  export PBS_EXEC=${GPUFENCE_TEST_PBS:-/opt/pbs}
  [ -x "$PBS_EXEC/sbin/pbs_mom" ] || skip "no OpenPBS is installed in $PBS_EXEC (set GPUFENCE_TEST_PBS)"
  PATH=$PATH:$PBS_EXEC/bin:$PBS_EXEC/sbin
}

# start_pbs NGPUS
start_pbs() {
  "$SOURCE/tests/e2e/lib/pbs-start" "$1" </dev/null >"$LAB/pbs.log" 2>&1 || fail "$(<"$LAB/pbs.log")" || return
  await node_is_free
}
node_is_free() { [[ $(pbsnodes gpunode) == *"state = free"* ]]; }
nothing_is_queued() { [ -z "$(qselect)" ]; }

# switch_hook NAME true|false: returns once the MOM has the hook as the server does.
switch_hook() {
  qmgr -c "set hook $1 enabled = $2"
  await mom_has_hook "$1"
}
mom_has_hook() {
  local file
  for file in "$LAB/pbs/server_priv/hooks/$1".{HK,PY,CF}; do
    [ ! -e "$file" ] || cmp -s "$file" "$LAB/pbs/mom_priv/hooks/${file##*/}" || return
  done
}

install_hook() { gpufence setup pbs | sh -e && switch_hook gpufence true; }

# configure_stock_hook ALLOW: the cgroups hook with only its devices section, and this JSON allow-list.
configure_stock_hook() {
  jq --argjson allow "$1" --arg smi "$(command -v nvidia-smi)" \
    '.cgroup[].enabled = false | .cgroup.devices += {enabled: true, allow: $allow} | .["nvidia-smi"] = $smi' \
    "$PBS_EXEC/lib/python/altair/pbs_hooks/pbs_cgroups.CF" >"$LAB/pbs_cgroups.json"
  qmgr -c "import hook pbs_cgroups application/x-config default $LAB/pbs_cgroups.json"
  switch_hook pbs_cgroups true
}

# restart_mom [SIGNAL [OPTIONS OF pbs_mom]]
restart_mom() {
  local pid
  pid=$(<"$LAB/pbs/mom_priv/mom.lock")
  kill "-${1:-INT}" "$pid"
  await has_ended "$pid"
  pbs_mom "${@:2}" </dev/null >>"$LAB/pbs.log" 2>&1
  await node_is_free
}
