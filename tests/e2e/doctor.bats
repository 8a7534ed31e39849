#!/usr/bin/env bats
# doctor on a node with no scheduler's daemon: each fault is provoked, its printed fix is applied, and it goes.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/nvidia
load lib/fences
load lib/doctor

setup() { need_nvidia; }
teardown() { stop_node; }

doctor() { gpufence doctor "$@"; }

# mend ID [WHO]: runs the printed fix in this shell, after which doctor has nothing to say.
mend() {
  local fix
  fix=$(printed_fix "$@")
  eval "$fix"
  assert_quiet doctor
}

# inside "ARGUMENTS OF run" FUNCTION: tells the rest of the story within a fence.
inside() {
  # shellcheck disable=SC2086 # several words
  gpufence run $1 -- bash -e "$0" tell_story "${@:2}"
}

# new_cgroup NAME: moves this shell into a cgroup v1 of its own, whose folder is then $CGROUP.
new_cgroup() {
  CGROUP=/sys/fs/cgroup/devices/$1
  mkdir "$CGROUP"
  echo "$$" >"$CGROUP/cgroup.procs"
}

# --- Healthy processes

healthy_jobs() {
  assert_quiet unfenced gpufence doctor
  assert_has "ok: no job or lease was found, and this process can open 8 of 8 GPUs; checked: "
  enter_job 5 2
  assert_quiet fenced gpufence doctor
  assert_output "ok: this HTCondor job has $(gpu_uuid 5 | cut -c-12), $(gpu_uuid 2 | cut -c-12) and can open 2 of 8 GPUs\
; checked: device nodes, masks, libraries, CUDA's own list, other processes"
  assert_quiet fenced -G 2 gpufence doctor
  assert_quiet fenced -G none gpufence doctor
  assert_quiet fenced gpufence run --fence env -G 1 gpufence doctor
}
@test "a shell and a fenced job get one line: cgroup v2" { under cgroup2 healthy_jobs; }
@test "a shell and a fenced job get one line: cgroup v1" { under cgroup1 healthy_jobs; }
@test "a shell and a fenced job get one line: namespace" { under namespace healthy_jobs; }

healthy_choices() {
  assert_quiet as user1 gpufence doctor
  for ids; do
    assert_quiet gpufence run -G "$ids" gpufence doctor
    assert_quiet as user1 gpufence run -G "$ids" gpufence doctor
  done
}
@test "AMD's partitions raise no alarm" { start_node --node amd && run_story healthy_choices 1 6,2 none; }
@test "Intel's GPUs raise no alarm" { start_node --node intel && run_story healthy_choices 1 1,0 none; }
@test "a node of three vendors raises no alarm" { start_node --node mixed && run_story healthy_choices 0 1 3 0-3; }
@test "MIG instances raise no alarm" {
  start_node --node mig
  run_story healthy_choices MIG-1b9a7e30 none
  assert_finds mig-one-instance on_node gpufence run -G MIG-8e25d0c4,MIG-c6d4f1ef gpufence doctor
}
@test "a machine with no GPU raises no alarm, whatever the shell has exported" {
  start_node --node none
  assert_quiet on_node as user1 env CUDA_VISIBLE_DEVICES=0 MUJOCO_GL=egl gpufence doctor
  assert_output "ok: no driver describes a GPU on this machine"
}

# --- The fence

unfenced_job() {
  enter_job 2
  export CUDA_VISIBLE_DEVICES=2
  assert_finds not-enforced as user1 gpufence doctor
  assert_has "this HTCondor job can open 7 GPUs that it was not given"
  assert_equal "$(grep -E '^[12] ' <<<"$output" | tr -s ' ')" "1 $(gpu_uuid 1 | cut -c-12) no yes no -
2 $(gpu_uuid 2 | cut -c-12) yes yes yes 0"
  assert_equal "$(printed_fix not-enforced administrator)" "gpufence setup condor"
  assert_quiet as user1 sh -c "$(printed_fix not-enforced | sed 's/COMMAND/gpufence doctor/')"
  assert_finds not-enforced as user1 gpufence run --fence env gpufence doctor
}
@test "not-enforced: a job with only a mask" { start_node && run_story unfenced_job; }

compute_nodes_only() {
  enter_job 2
  export CUDA_VISIBLE_DEVICES=0
  new_cgroup job
  for minor in 1 2 3 4 5 6 7; do echo "c 195:$minor rw" >"$CGROUP/devices.deny"; done
  assert_finds graphics-open as user1 gpufence doctor
  assert_quiet as user1 sh -c "$(printed_fix graphics-open | sed 's/COMMAND/gpufence doctor/')"
}
@test "graphics-open: a fence that knows only /dev/nvidiaN" { start_node --cgroup v1 && run_story compute_nodes_only; }

blocked_gpu() {
  enter_job 2
  chmod 600 /dev/nvidia0
  assert_finds "granted-gpu-blocked" gpufence run as user1 gpufence doctor
  assert_has "/dev/nvidia0 gives EACCES"
  eval "$(printed_fix granted-gpu-blocked administrator)"
  assert_quiet gpufence run as user1 gpufence doctor

  assert_finds granted-gpu-blocked gpufence run sh -c \
    'echo "c 195:0 rw" >"/sys/fs/cgroup/devices$(sed -n "s/.*:devices://p" /proc/self/cgroup)/devices.deny"; gpufence doctor'
  assert_has "/dev/nvidia0 gives EPERM"
  _CONDOR_AssignedGPUs=GPU-00000000 assert_finds granted-gpu-blocked doctor
  assert_has "is not on this node"
}
@test "granted-gpu-blocked: by its mode, by a cgroup, or gone" { start_node --cgroup v1 && run_story blocked_gpu; }

lost_capability() {
  mv /dev/nvidia-caps/nvidia-cap76 /dev/kept
  assert_finds granted-gpu-blocked doctor
  assert_has "/dev/nvidia-caps/nvidia-cap76 is absent"
  mv /dev/kept /dev/nvidia-caps/nvidia-cap76
  assert_quiet doctor
}
@test "granted-gpu-blocked: a MIG instance without its capability node" {
  start_node --node mig && on_node inside "-G MIG-1b9a7e30" lost_capability
}

closed_control_nodes() {
  chmod 600 /dev/nvidia-uvm
  assert_finds uvm-unavailable as user1 gpufence doctor
  eval "$(printed_fix uvm-unavailable administrator)"
  assert_quiet as user1 gpufence doctor

  mv /dev/nvidiactl /dev/kept
  assert_finds uvm-unavailable as user1 gpufence doctor
  # In place of the driver's helper.
  nvidia-modprobe() { [ "$*" = "-c 255" ] && mv /dev/kept /dev/nvidiactl; }
  mend uvm-unavailable administrator
}
@test "uvm-unavailable: a shared node is closed or absent" { start_node && run_story closed_control_nodes; }

tight_allow_list() {
  new_cgroup job
  echo a >"$CGROUP/devices.deny"
  for rule in 'c *:* rwm' 'b *:* m'; do echo "$rule" >"$CGROUP/devices.allow"; done
  try head -c 0 /dev/loop0
  assert_has "Operation not permitted"
  assert_finds loop-denied doctor
  assert_finds loop-denied as user1 gpufence doctor
  jq -r '.[]' <<<"[$(printed_fix loop-denied administrator)]" |
    while read -r rule; do echo "$rule" >"$CGROUP/devices.allow"; done
  assert_quiet as user1 gpufence doctor
  assert_quiet doctor
}
@test "loop-denied: an allow-list without loop devices" {
  need jq
  start_node --cgroup v1 && run_story tight_allow_list
}

ways_out() {
  local own=/sys/fs/cgroup/user@61001.service
  enter_job 2
  mkdir -p "$own/shell"
  chown -R user1 "$own"
  echo "$$" >"$own/shell/cgroup.procs"
  local leave="echo 0 >$own/shell/cgroup.procs; gpufence-probe"
  assert_equal "$(gpufence run as user1 sh -c "$leave")" "$(all_gpu_nodes)"
  assert_finds fence-escapable gpufence run as user1 gpufence doctor
  local fix
  fix=$(printed_fix fence-escapable)
  assert_quiet as user1 sh -c "${fix/COMMAND/gpufence doctor}"

  mkdir -p /run/user/61001/systemd
  python3 -ISc 'import socket; socket.socket(socket.AF_UNIX).bind("/run/user/61001/systemd/private")'
  assert_quiet as user1 env -u _CONDOR_AssignedGPUs gpufence doctor
  assert_finds fence-escapable as user1 gpufence run gpufence doctor
  assert_equal "$(printed_fix fence-escapable administrator)" "systemctl mask --now user@61001.service"
  rm /run/user/61001/systemd/private
  assert_quiet as user1 gpufence run gpufence doctor
}
@test "fence-escapable: a delegated cgroup, and a user's systemd" {
  need python3
  start_node --cgroup v2 && run_story ways_out
}

# --- The variables

# with SETTING ID: that setting alone gives that finding, and the printed fix ends it.
with() (
  export "${1?}"
  assert_finds "$2" doctor
  mend "$2"
  assert_equal "${CUDA_VISIBLE_DEVICES-unset}" "$MENDED"
)

bad_masks() {
  MENDED=0,1
  with CUDA_VISIBLE_DEVICES=2,3 mask-out-of-range
  with CUDA_VISIBLE_DEVICES=0,2 mask-out-of-range
  with "CUDA_VISIBLE_DEVICES=$(gpu_uuid 7)" mask-out-of-range
  with CUDA_VISIBLE_DEVICES= mask-missing
  with "CUDA_VISIBLE_DEVICES=$(gpu_uuid 2),$(gpu_uuid 3)" mask-not-ordinal
  for value in '"0,1"' '[0, 1]' '“0”' '0 1' 0-1 all 0,0; do with "CUDA_VISIBLE_DEVICES=$value" mask-malformed; done
  with ROCR_VISIBLE_DEVICES= mask-foreign-vendor
  with MUJOCO_EGL_DEVICE_ID=3 "egl-index-wrong"
}
@test "masks and EGL's index inside a fence" {
  need cc
  start_node && on_node install_egl && on_node inside "-G 2,3" bad_masks
}

masks_without_a_fence() {
  MENDED=1,2 with CUDA_VISIBLE_DEVICES='[1,2]' mask-malformed
  MENDED='unset' with CUDA_VISIBLE_DEVICES=8 mask-out-of-range
  enter_job 5
  assert_finds "mask-missing not-enforced" doctor
  eval "$(printed_fix mask-missing)"
  assert_finds not-enforced doctor
  export CUDA_VISIBLE_DEVICES=0
  assert_finds "mask-wrong-gpu not-enforced" doctor
  eval "$(printed_fix mask-wrong-gpu)"
  assert_finds not-enforced doctor
  assert_equal "$CUDA_VISIBLE_DEVICES" 5
}
@test "mask-missing and mask-wrong-gpu: a job that can reach every GPU" { start_node && run_story masks_without_a_fence; }

stacked_masks() {
  export ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=1
  assert_finds masks-stacked doctor
  mend masks-stacked
  ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0 assert_quiet doctor
}
@test "masks-stacked: ROCR's mask and HIP's name the same number" {
  start_node --node amd && on_node inside "-G 2,3" stacked_masks
}

# --- The libraries

DRIVER=/run/gpufence-sim/lib
export DRIVER

install_egl() {
  mkdir -p /etc/glvnd/egl_vendor.d
  echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}' \
    >/etc/glvnd/egl_vendor.d/10_nvidia.json
  PATH=/usr/bin:/bin cc -shared -Wl,-soname,libEGL_nvidia.so.0 -o "$DRIVER/libEGL_nvidia.so.0" -x c - <<<'int egl;'
  command ldconfig -X
}

# What the real loader makes of it.
load_libcuda() { python3 -ISc 'import ctypes; print(ctypes.CDLL("libcuda.so.1").cuInit(0))'; }

shadowed_libcuda() {
  mkdir empty stubs other-class
  : >empty/libcuda.so.1
  export LD_LIBRARY_PATH="$PWD/empty:/it's gone"
  try load_libcuda
  assert_has "file too short"
  assert_finds libcuda-empty doctor
  mend libcuda-empty
  assert_equal "$(load_libcuda) $LD_LIBRARY_PATH" "0 /it's gone"

  # A link to the toolkit's stub, in a folder whose name does not give it away.
  PATH=/usr/bin:/bin cc -shared -o stub.so -x c - <<<'int cuInit(unsigned flags) { return 34; }'
  ln -s stub.so libcuda.so.1
  export LD_LIBRARY_PATH=/nowhere:
  assert_equal "$(load_libcuda)" 34
  assert_finds libcuda-stub doctor
  mend libcuda-stub

  cp stub.so other-class/libcuda.so.1
  printf '\1' | dd of=other-class/libcuda.so.1 bs=1 seek=4 conv=notrunc status=none
  export LD_LIBRARY_PATH=$PWD/other-class
  assert_equal "$(load_libcuda)" 0
  assert_quiet doctor

  unset LD_LIBRARY_PATH
  mkdir kept && mv "$DRIVER"/libcuda* kept && ldconfig -X
  cp -a kept/* "$DRIVER"
  try load_libcuda
  assert_has "cannot open shared object file"
  assert_finds libcuda-missing doctor
  ldconfig() { command ldconfig -X; } # changes no link in the machine's own folders
  mend libcuda-missing administrator
  assert_equal "$(load_libcuda)" 0
}
@test "libcuda-empty, -stub and -missing: doctor picks the file that the loader picks" {
  need python3 cc && need_nvidia
  ! ldconfig -p | grep -q libcuda.so.1 || skip "this machine has a libcuda.so.1 of its own"
  start_node && run_story shadowed_libcuda
}

# libcuda_in FOLDER VERSION
libcuda_in() {
  mkdir -p "$1"
  cp "$DRIVER/libcuda.so.1" "$1/libcuda.so.$2"
  ln -sf "libcuda.so.$2" "$1/libcuda.so.1"
  export LD_LIBRARY_PATH=$PWD/$1
}

other_versions() {
  libcuda_in conda/lib 535.54.03
  assert_finds driver-mismatch doctor
  assert_has "the driver's library is 535.54.03, but its kernel module is $(nvidia_release)"
  mend driver-mismatch
  libcuda_in cuda/compat 525.60.13
  assert_finds driver-mismatch doctor
  assert_has "error 803"
  libcuda_in cuda/compat 590.48.01
  assert_quiet doctor

  unset LD_LIBRARY_PATH
  sed -i "s/$(nvidia_release)/535.17/" /proc/driver/nvidia/version
  assert_finds driver-mismatch doctor
  assert_equal "$(printed_fix driver-mismatch administrator)" reboot
}
@test "driver-mismatch: a stray copy, an old compat library, and an upgrade" {
  need_nvidia
  start_node && run_story other_versions
}

no_egl_vendor() {
  assert_quiet doctor
  export MUJOCO_GL=egl HOME=$PWD
  assert_finds egl-vendor-missing doctor
  install_egl
  assert_quiet doctor
  export __EGL_VENDOR_LIBRARY_DIRS=/opt/conda/share/glvnd/egl_vendor.d
  assert_finds egl-vendor-missing doctor
  (mend egl-vendor-missing)
  rm /etc/glvnd/egl_vendor.d/10_nvidia.json
  assert_finds egl-vendor-missing doctor
  mend egl-vendor-missing
}
@test "egl-vendor-missing: absent, shadowed, or without its file" {
  need cc
  start_node && run_story no_egl_vendor
}

# --- The manual

@test "the manual has every finding, and quotes only messages that gpufence has" {
  local id quoted
  while read -r id; do
    grep -q "^| \`$id\`" "$SOURCE/docs/reference/doctor.md" || fail "docs/reference/doctor.md lacks $id"
  done < <(grep -ohP '(Check\{|\(health, )"\K[a-z-]+' "$SOURCE"/src/doctor/*.cpp)
  while read -r quoted; do
    grep -rqF "$quoted" "$SOURCE/src" "$SOURCE/integrations" || fail "no message has: $quoted"
  done < <(sed -n "/^## gpufence's own/,\$p" "$SOURCE/docs/guides/troubleshooting.md" | cut -sd '|' -f 2 |
    grep -o '`[^`]*`' | tr -d '`')
}
