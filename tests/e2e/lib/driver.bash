# shellcheck shell=bash
# A node whose GPUs are on the PCI bus before their driver has loaded. Load after lib/node, and call on the node.

# Takes away all that the driver makes. card0 is the board's display controller, and stays.
unload_driver() {
  local path
  for path in /proc/driver/nvidia* /dev/nvidia* /dev/dri/{card[1-9],render}* /sys/class/drm/{card[1-9],render}* \
    /sys/bus/pci/drivers/nvidia/*/driver; do
    path=$(realpath "${path%/*}")/${path##*/}
    mkdir -p "$LAB/unloaded${path%/*}"
    mv "$path" "$LAB/unloaded$path"
  done
}

load_driver() {
  (cd "$LAB/unloaded" && find . ! -type d -print0 | tar -c --null -T -) | tar -xp -C /
  rm -r "$LAB/unloaded"
}

# across_driver_load LAUNCHER...: what a job that starts now can open once the driver has loaded.
across_driver_load() {
  rm -f "$LAB"/tmp/{started,loaded}
  # shellcheck disable=SC2016 # the job expands it
  "$@" sh -c ': >$1/started; until [ -e $1/loaded ]; do sleep 0.05; done; gpufence-probe' - "$LAB/tmp" &
  await test -e "$LAB/tmp/started"
  load_driver
  touch "$LAB/tmp/loaded"
  wait $!
}
