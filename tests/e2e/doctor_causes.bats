#!/usr/bin/env bats
# Faults that need no job: doctor names the mechanism, and `doctor --node` finds those of the whole node.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/nvidia
load lib/fences
load lib/leases
load lib/service
load lib/driver
load lib/images
load lib/doctor

setup() { need cc python3 && need_nvidia; }
teardown() { stop_node; }
story() { start_node "${@:2}" && run_story "$1"; }

node_finds() {
  try gpufence doctor --node
  assert_status 1 && assert_has "[$1]"
}

# --- Nodes that cannot be opened

render_group() {
  getent group render >/dev/null || echo render:x:990: >>/etc/group
  chgrp render /dev/dri/renderD* /dev/kfd
  chmod 660 /dev/dri/renderD* /dev/kfd
  assert_finds granted-gpu-blocked as user1 gpufence doctor
  assert_has "gives EACCES; it belongs to root:render, with mode 0660"
  chmod 666 /dev/dri/renderD*
  assert_finds granted-gpu-blocked as user1 gpufence doctor
  assert_has "/dev/kfd gives EACCES"
  assert_healthy gpufence doctor --node
  try as user1 gpufence doctor
  assert_equal "$(printed_fix granted-gpu-blocked administrator)" "usermod -aG render user1"
  usermod -aG render user1
  assert_quiet as user1 gpufence doctor
  assert_finds granted-gpu-blocked setpriv --reuid user1 --regid user1 --clear-groups gpufence doctor
  assert_has "it started before its user joined"
  VK_ICD_FILENAMES=/gone/radeon_icd.json assert_finds vulkan-driver-missing gpufence doctor
  chmod 644 /dev/kfd
  assert_finds granted-gpu-blocked as user1 gpufence doctor
  assert_equal "$(printed_fix granted-gpu-blocked administrator)" "chmod a+rw /dev/kfd"
  node_finds granted-gpu-blocked
}
@test "a user outside the render group is told which group to join" { story render_group --node amd; }

# join_cgroup NAME RULE...: moves this shell into a new cgroup v1 that denies those.
join_cgroup() {
  local cgroup=/sys/fs/cgroup/devices/$1 rule
  mkdir -p "$cgroup"
  echo $$ >"$cgroup/cgroup.procs"
  for rule in "${@:2}"; do echo "$rule" >"$cgroup/devices.deny"; done
}

device_cgroups() {
  join_cgroup some 'c 195:2 rwm' 'c 226:6 rwm' 'c 226:133 rwm'
  assert_finds gpu-closed as user1 gpufence doctor
  assert_healthy as user1 env CUDA_VISIBLE_DEVICES= gpufence doctor
  assert_has "can open 7 of 8 GPUs, but a mask names none"
  join_cgroup system.slice/trainer.service 'c 195:* rwm' 'c 226:* rwm'
  assert_finds "granted-gpu-blocked uvm-unavailable" as user1 gpufence doctor
  assert_has "systemctl set-property trainer.service"

  join_cgroup box
  rm -r /dev/nvidia[1-7] /dev/dri
  : >/run/.containerenv
  assert_finds "" as user1 gpufence doctor
  assert_has "not checked: which GPUs it was given"
  join_cgroup box 'c 195:* rwm'
  assert_finds "granted-gpu-blocked uvm-unavailable" as user1 gpufence doctor
  assert_has "/dev/nvidia0 gives EPERM" && assert_has "/dev/nvidiactl gives EPERM" && assert_has daemon-reload
}
@test "a device cgroup: a site's, a unit's, and a container's after daemon-reload" { story device_cgroups --cgroup v1; }

own_dev() {
  rm /dev/nvidia[0-7]
  assert_finds granted-gpu-blocked as user1 gpufence doctor
  node_finds granted-gpu-blocked
  join_cgroup system.slice/notebook.service
  assert_finds granted-gpu-blocked as user1 gpufence doctor
  assert_has "PrivateDevices=yes gives notebook.service a /dev without it"
  : >/run/.containerenv
  assert_finds granted-gpu-blocked as user1 gpufence doctor
  assert_has "the container's /dev leaves it out"
}
@test "a unit's or a container's own /dev" { story own_dev --cgroup v1; }

guarded() {
  assert_healthy gpufence doctor --node
  assert_has "no guard (the service has not raised it)"
  assert_quiet as user2 env CUDA_VISIBLE_DEVICES=1 gpufence doctor
  start_service
  await test -e /run/gpufence/guard.json
  assert_quiet gpufence doctor --node
  assert_has "guard up"
  hold user1 a -G 1
  assert_finds gpu-guarded as user2 gpufence doctor
  assert_status 0
  assert_has "GPU 1 ($(gpu_uuid 1 | cut -c-12)) is held by user1 (lease "
  assert_has "count the rest again from 0"
  assert_quiet as user1 gpufence doctor
  assert_quiet as user2 gpufence run gpufence doctor
  assert_healthy as user2 env CUDA_VISIBLE_DEVICES=0 gpufence doctor

  assert_equal "$(as user2 env CUDA_VISIBLE_DEVICES=2 gpufence-cuda-probe)" "$(gpu_uuid 3)"
  assert_finds gpu-guarded as user2 env CUDA_VISIBLE_DEVICES=2 gpufence doctor
  assert_status 1
  local fix
  fix=$(printed_fix gpu-guarded)
  assert_equal "$(as user2 env CUDA_VISIBLE_DEVICES=2 sh -c "${fix/COMMAND/gpufence-cuda-probe}")" "$(gpu_uuid 2)"
  assert_finds gpu-guarded as user2 env CUDA_VISIBLE_DEVICES=7 gpufence doctor
  assert_status 1

  echo 'guard = "all"' >/etc/gpufence/config.toml
  await sh -c '! as user2 gpufence doctor >/dev/null'
  assert_finds gpu-guarded as user2 gpufence doctor
  assert_has "the guard leaves this process no GPU"
  assert_has 'is free, but guard = "all"'
  echo 'guard = "off"' >/etc/gpufence/config.toml
  assert_healthy gpufence doctor --node
  assert_has 'no guard (guard is "off")'
}
@test "the guard: who holds the GPU, a mask that now misleads, and no GPU left" { story guarded --cgroup v2; }

# --- GPUs that cannot work

off_the_bus() {
  head -c 64 /dev/zero | tr '\0' '\377' >/sys/bus/pci/devices/0000:07:00.0/config
  assert_finds gpu-unusable as user1 gpufence doctor
  assert_status 1
  assert_has "fallen off the PCI bus"
  assert_finds gpu-unusable as user1 gpufence run gpufence doctor
  assert_status 0
}
@test "a GPU off the bus is an error for a process that would use it, and else a note" { story off_the_bus; }

no_driver() {
  unload_driver
  assert_finds gpu-no-driver as user1 gpufence doctor
  assert_has "8 NVIDIA cards on the PCI bus have no driver"
  node_finds gpu-no-driver
  load_driver
  assert_quiet as user1 gpufence doctor
}
@test "cards with no driver" { story no_driver; }

switches() {
  mkdir -p /proc/driver/nvidia-nvswitch/devices/0000:c{0..5}:00.0
  assert_finds fabric-manager-missing as user1 gpufence run gpufence doctor
  node_finds fabric-manager-missing
  cp "$(command -v sleep)" nv-fabricmanager
  ./nv-fabricmanager 1000 >/dev/null 2>&1 &
  await grep -q nv-fabric /proc/$!/comm
  assert_quiet as user1 gpufence run gpufence doctor
  assert_quiet gpufence doctor --node
}
@test "NVSwitches, until a fabric manager runs" { story switches; }

# --- Someone else

mps_daemon() {
  export CUDA_MPS_PIPE_DIRECTORY=/tmp/nvidia-mps
  as user2 python3 -ISc 'import os, socket, time
os.umask(0); os.mkdir("/tmp/nvidia-mps")
s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); s.bind("/tmp/nvidia-mps/control"); s.listen()
open("/tmp/nvidia-mps/pid", "w").write(str(os.getpid())); time.sleep(1000)' >/dev/null 2>&1 &
  await test -s /tmp/nvidia-mps/pid
  assert_finds mps-foreign as user1 gpufence run -G 0 gpufence doctor
  assert_finds mps-foreign setpriv --reuid 65534 --regid 65534 --clear-groups gpufence run -G 0 gpufence doctor
  assert_finds mps-foreign as user1 gpufence doctor
  assert_quiet as user1 sh -c "$(printed_fix mps-foreign); gpufence doctor"
  assert_healthy gpufence doctor --node
  assert_has "[mps-foreign]"
  kill "$(</tmp/nvidia-mps/pid)"
  wait $! || true
  assert_quiet as user1 gpufence doctor
}
@test "another user's MPS daemon, but not the socket that it leaves behind" { story mps_daemon; }

# --- Libraries

unversioned_stub() {
  mkdir stubs
  PATH=/usr/bin:/bin cc -shared -Wl,-soname,libcuda.so.1 -o stubs/libcuda.so -x c - <<<'int cuInit(unsigned f) { return 34; }'
  export LD_LIBRARY_PATH=$PWD/stubs
  assert_equal "$(python3 -ISc 'import ctypes; print(ctypes.CDLL("libcuda.so").cuInit(0))')" 34
  assert_finds libcuda-stub as user1 gpufence doctor
  eval "$(printed_fix libcuda-stub)"
  assert_quiet as user1 gpufence doctor
}
@test "the toolkit's stub under the name libcuda.so" { story unversioned_stub; }

compat_in_cache() {
  fake_libcuda "$PWD/compat/libcuda.so.$1" 'int cuInit() { return 803; }'
  ln -s "libcuda.so.$1" compat/libcuda.so.1
  echo "$PWD/compat # for old drivers" >/etc/ld.so.conf.d/00-compat.conf
  ldconfig -X -i
  unset LD_LIBRARY_PATH
  assert_finds driver-mismatch as user1 gpufence doctor
  assert_has "take $PWD/compat out of /etc/ld.so.conf.d/00-compat.conf"
  assert_lacks reboot
  assert_quiet as user1 sh -c "$(printed_fix driver-mismatch); gpufence doctor"
  [ "$1" != 525.60.13 ] || node_finds driver-mismatch
}
@test "an older compat library that ld.so.conf.d puts first" { start_node && run_story compat_in_cache 525.60.13; }
@test "a newer one that the driver refuses" { start_node && run_story compat_in_cache 590.48.01; }

upgraded() {
  sed -i "s/$(nvidia_release)/535.17/" /proc/driver/nvidia/version
  node_finds driver-mismatch
  assert_has "its kernel module is 535.17"
}
@test "--node finds libraries that were upgraded under the loaded driver" { story upgraded; }

vulkan_files() {
  export HOME=$PWD
  mkdir -p /etc/vulkan/icd.d
  echo '{"ICD": {"library_path": "libGLX_nvidia.so.0", "api_version": "1.3.242"}}' >/etc/vulkan/icd.d/nvidia_icd.json
  assert_finds vulkan-driver-missing gpufence doctor
  assert_status 0
  PATH=/usr/bin:/bin cc -shared -o /run/gpufence-sim/lib/libGLX_nvidia.so.0 -x c - <<<'int vulkan;'
  ldconfig -X
  assert_quiet gpufence doctor
  export VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/nvidia_icd.json
  assert_finds vulkan-driver-missing gpufence doctor
  assert_status 1
  assert_has "which does not exist"
  assert_quiet sh -c "$(printed_fix vulkan-driver-missing); gpufence doctor"
  rm /etc/vulkan/icd.d/nvidia_icd.json
  assert_finds vulkan-driver-missing gpufence doctor
  assert_quiet bash -c "$(printed_fix vulkan-driver-missing); gpufence doctor"
}
@test "Vulkan's driver file: without its library, named wrongly, or absent" { story vulkan_files; }

# --- Ray

rays_head() {
  cp "$(command -v sleep)" raylet
  as user1 env SLURM_JOB_ID=7 SLURMD_NODENAME=gpunode apptainer exec "$IMAGES/sandbox" "$PWD/raylet" 1000 >/dev/null 2>&1 &
  await pgrep -x raylet >/dev/null
  assert_finds "libcuda-empty job-without-gpu not-enforced" gpufence doctor --pid "$(pgrep -x raylet)"
  assert_equal "$(printed_fix job-without-gpu)" "srun --gres=gpu:1 COMMAND"
  assert_has "start the container with --nv"
  assert_lacks "export CUDA_VISIBLE_DEVICES"
}
@test "a Ray head with no --gres and no --nv is told of both" { start_node && start_apptainer && run_story rays_head; }

# --- The health check in the manual

health_check() {
  sed -n '/^#!\/bin\/sh/,/^```/p' "$SOURCE/docs/reference/doctor.md" | sed '$d' >check
  printf '#!/bin/sh\necho "$@" >>%s/drained\n' "$PWD" >/usr/local/bin/scontrol
  chmod +x /usr/local/bin/scontrol
  env -i SLURMD_NODENAME=gpunode sh check
  [ ! -e drained ]
  chmod 600 /dev/nvidiactl
  env -i SLURMD_NODENAME=gpunode sh check
  grep -q "State=DRAIN.*uvm-unavailable" drained
  rm drained /usr/local/bin/gpufence
  env -i SLURMD_NODENAME=gpunode sh check
  [ ! -e drained ]
}
@test "the manual's health check drains a sick node, but not one without gpufence" { story health_check; }
