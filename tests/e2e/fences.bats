#!/usr/bin/env bats
# What each of the kernel fences closes, judged by really opening the nodes.
# shellcheck disable=SC2016,SC2154 # commands in quotes are for another shell; `try` sets output
load lib/common
load lib/node
load lib/fences

teardown() { stop_node; }

exactly_its_gpus() {
  assert_equal "$(CUDA_VISIBLE_DEVICES=5,2 unfenced gpufence-probe)" "$(all_gpu_nodes)"
  try fenced -G 5,2 gpufence-probe
  assert_output "$(gpu_nodes 5 2)"
  assert_equal "$(fenced -G none gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(fenced -G 5 gpufence-probe /dev/nvidia{ctl,-uvm,-modeset})" "nvidia-modeset nvidia-uvm nvidiactl"
  assert_equal "$(fenced -G 5 sh -c 'echo $(realpath -e /dev/dri/by-path/*90:00*)')" "/dev/dri/card1 /dev/dri/renderD128"
  # EACCES would end ROCm's enumeration.
  try fenced -G 5 cat /dev/dri/renderD129
  [[ $FENCE == landlock || $output == *"not permitted" || $output == *"No such file or directory" ]]

  local uuids
  uuids=$(gpu_uuid 5),$(gpu_uuid 2)
  ROCR_VISIBLE_DEVICES=7 APPTAINERENV_CUDA_VISIBLE_DEVICES=7 try fenced -G 5,2 printenv GPUFENCE_FENCE \
    CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER NVIDIA_VISIBLE_DEVICES GPUFENCE_GPUS ROCR_VISIBLE_DEVICES \
    APPTAINERENV_CUDA_VISIBLE_DEVICES
  assert_equal "${output//$'\n'/ }" "$FENCE 1,0 PCI_BUS_ID $uuids $uuids"
}
@test "cgroup2: the command opens exactly its GPUs, and its variables follow" { under cgroup2 exactly_its_gpus; }
@test "cgroup1: the command opens exactly its GPUs, and its variables follow" { under cgroup1 exactly_its_gpus; }
@test "namespace: the command opens exactly its GPUs, and its variables follow" { under namespace exactly_its_gpus; }
@test "landlock: the command opens exactly its GPUs, and its variables follow" { under landlock exactly_its_gpus; }

one_instance() {
  assert_equal "$(unfenced gpufence-probe /dev/nvidia-caps/* | wc -w)" 14
  assert_equal "$(fenced -G MIG-1b9a7e30 gpufence-probe /dev/nvidia0 /dev/nvidia-caps/*)" \
    "nvidia-caps/nvidia-cap75 nvidia-caps/nvidia-cap76 nvidia0"
  [[ $(fenced -G MIG-8e25d0c4,MIG-1b9a7e30 printenv CUDA_VISIBLE_DEVICES) == MIG-8e25d0c4-*,MIG-1b9a7e30-* ]]
}
@test "cgroup2: a MIG instance's siblings are closed" { under cgroup2 one_instance --node mig; }
@test "cgroup1: a MIG instance's siblings are closed" { under cgroup1 one_instance --node mig; }
@test "namespace: a MIG instance's siblings are closed" { under namespace one_instance --node mig; }
@test "landlock: a MIG instance's siblings are closed" { under landlock one_instance --node mig; }

one_partition() {
  assert_equal "$(unfenced gpufence-probe | wc -w)" 33
  assert_equal "$(fenced -G 0000:0a:00.2 gpufence-probe /dev/kfd /dev/dri/{card,renderD}*)" \
    "dri/card0 dri/card11 dri/renderD138 kfd"
  # ROCm counts in the driver's order, in which the card at 85:00 comes first.
  assert_equal "$(fenced -G 0,4 printenv CUDA_VISIBLE_DEVICES)" 1,0
}
@test "cgroup2: an AMD partition's siblings are closed" { under cgroup2 one_partition --node amd; }
@test "cgroup1: an AMD partition's siblings are closed" { under cgroup1 one_partition --node amd; }
@test "namespace: an AMD partition's siblings are closed" { under namespace one_partition --node amd; }
@test "landlock: an AMD partition's siblings are closed" { under landlock one_partition --node amd; }

only_narrows() {
  assert_equal "$(fenced -G 4-6 gpufence run -G 1 gpufence-probe)" "$(gpu_nodes 5)"
  assert_equal "$(fenced -G 4-6 gpufence run gpufence-probe)" "$(gpu_nodes 4 5 6)"
  assert_equal "$(fenced -G 4-6 gpufence run -G 2,1 gpufence run -G 1 gpufence-probe)" "$(gpu_nodes 6)"
  [ "$FENCE" = landlock ] ||
    assert_equal "$(fenced -G 4-6 gpufence run --fence namespace -G 0 gpufence-probe)" "$(gpu_nodes 4)"
  assert_equal "$(fenced -G 4-6 gpufence run --fence landlock -G 0 gpufence-probe)" "$(gpu_nodes 4)"
  try fenced -G 4-6 env -i "$BUILD/bin/gpufence" run -G "$(gpu_uuid 0)" echo COMMAND RAN
  assert_status 125
  assert_lacks "COMMAND RAN"
}
@test "cgroup2: fences nest and only narrow" { under cgroup2 only_narrows; }
@test "cgroup1: fences nest and only narrow" { under cgroup1 only_narrows; }
@test "namespace: fences nest and only narrow" { under namespace only_narrows; }
@test "landlock: fences nest and only narrow" { under landlock only_narrows; }

late_gpu() {
  local home=$LAB/home/$WHO late=(/dev/dri/card9 /dev/dri/renderD136 /dev/nvidia0 /dev/nvidia8)
  mkfifo -m 666 "$home/go"
  fenced -G 0 sh -c 'cat go; gpufence-probe /dev/nvidia2 "$@"' sh "${late[@]}" >result &
  # Opening the pipe waits for the command, which is then inside its fence.
  timeout 60 sh -ec 'exec >"$0"; cd /dev; rm nvidia0; umask 0
    mknod nvidia0 c 195 0; mknod nvidia8 c 195 8; mknod dri/card9 c 226 9; mknod dri/renderD136 c 226 136' "$home/go"
  wait $!
  assert_equal "$(unfenced gpufence-probe "${late[@]}")" "dri/card9 dri/renderD136 nvidia0 nvidia8"
  assert_equal "$(<result)" nvidia2
}
@test "cgroup2: a GPU that appears later, or a node that is made again, is closed" { under cgroup2 late_gpu; }
@test "cgroup1: a GPU that appears later, or a node that is made again, is closed" { under cgroup1 late_gpu; }
@test "namespace: a GPU that appears later, or a node that is made again, is closed" { under namespace late_gpu; }
@test "landlock: a GPU that appears later, or a node that is made again, is closed" { under landlock late_gpu; }

# With no driver, only O_PATH can hold a GPU's node, and /proc/self/fd then opens it again.
inherited_descriptors() {
  local holding=(/usr/bin/python3 -c 'import os, sys
for number, path in enumerate(["/dev/nvidia0", "/dev/dri/renderD135", "/dev/nvidia2", "/dev/zero"], 20):
    os.dup2(os.open(path, os.O_PATH), number)
os.execvp(sys.argv[1], sys.argv[1:])')
  local show=(sh -c 'echo $(readlink /proc/self/fd/20 /proc/self/fd/21 /proc/self/fd/22 /proc/self/fd/23 | grep -v null)')
  assert_equal "$(unfenced "${holding[@]}" "${show[@]}")" "/dev/nvidia0 /dev/dri/renderD135 /dev/nvidia2 /dev/zero"
  assert_equal "$(unfenced "${holding[@]}" gpufence run -G 0 "${show[@]}")" "/dev/nvidia2 /dev/zero"
}
@test "cgroup2: a descriptor of a closed GPU is not inherited" { need /usr/bin/python3 && under cgroup2 inherited_descriptors; }
@test "cgroup1: a descriptor of a closed GPU is not inherited" { need /usr/bin/python3 && under cgroup1 inherited_descriptors; }
@test "namespace: a descriptor of a closed GPU is not inherited" { need /usr/bin/python3 && under namespace inherited_descriptors; }
@test "landlock: a descriptor of a closed GPU is not inherited" { need /usr/bin/python3 && under landlock inherited_descriptors; }

below_allow_lists() {
  local list parent rules rule
  for list in 'c 1:* rwm,c 195:* rwm,c 226:* rwm,c 10:229 rwm' 'c *:* rwm' 'c *:* m,c *:* rw,c 195:* rwm' \
    'c 1:* rwm,c 195:0 rw,c 195:2 rw,c 195:255 rw,c 226:* rw,c 10:229 rw'; do
    parent=$(mktemp -d /sys/fs/cgroup/devices/parent.XXXX)
    echo a >"$parent/devices.deny"
    IFS=, read -ra rules <<<"$list"
    for rule in "${rules[@]}"; do echo "$rule" >"$parent/devices.allow"; done
    (
      echo 0 >"$parent/cgroup.procs"
      assert_equal "$(gpufence-probe /dev/{nvidia{0,2,ctl},fuse,loop0})" "fuse nvidia0 nvidia2 nvidiactl"
      assert_equal "$(fenced --fence cgroup -G "$(gpu_uuid 0)" gpufence-probe)" "$(gpu_nodes 0)"
      assert_equal "$(fenced --fence cgroup -G 0 gpufence-probe /dev/{nvidiactl,fuse,loop0})" "fuse nvidiactl"
    ) || fail "under: $list"
  done
}
@test "cgroup1: under a parent's allow-list, wildcards are narrowed and nothing is reopened" {
  under cgroup1 below_allow_lists
}

below_foreign_programs() {
  local flags
  for flags in multi override none; do
    mkdir /sys/fs/cgroup/$flags
    echo 0 >/sys/fs/cgroup/$flags/cgroup.procs
    assert_equal "$(gpufence-probe /dev/fuse)" fuse
    foreign-device-program /sys/fs/cgroup/$flags $flags /dev/fuse
    assert_equal "$(gpufence-probe /dev/{fuse,nvidia0,nvidia2})" "nvidia0 nvidia2"
    assert_equal "$(fenced -G 0 gpufence-probe /dev/{fuse,nvidia0,nvidia2})" nvidia2
    assert_equal "$(gpufence-probe /dev/{fuse,nvidia0,nvidia2})" "nvidia0 nvidia2"
    fenced -G 0 printenv GPUFENCE_FENCE >>fences
    echo 0 >/sys/fs/cgroup/cgroup.procs
  done
  # The kernel allows no program below one that was attached with no flag.
  assert_equal "$(paste -sd ' ' fences)" "cgroup2 cgroup2 namespace"
}
@test "cgroup2: a parent's own device program stays in force, however it was attached" {
  under cgroup2 below_foreign_programs
}

crowd() {
  local gpu expected=()
  enter_job 0 1 2 3 4 5 6 7
  mkfifo -m 666 gate
  exec 9<>gate
  # Each launcher waits for the end of the pipe, so that all 500 start together.
  unfenced sh -c 'for n in $(seq 0 499); do
      { read -r _ <&8; gpufence run -G $((n % 8)) gpufence-probe 8<&- || echo failed; } & done
    echo >ready; wait' 8<gate 9>&- >>results &
  await test -e "$LAB/home/$WHO/ready"
  exec 9>&-
  wait $!
  for gpu in {0..7}; do expected+=("$((gpu < 4 ? 63 : 62)) $(gpu_nodes "$gpu")"); done
  assert_equal "$(sort results | uniq -c | sed 's/^ *//' | sort)" "$(printf '%s\n' "${expected[@]}" | sort)"
}
@test "cgroup2: 500 launches at once all get their own GPU" { under cgroup2 crowd; }
@test "cgroup1: 500 launches at once all get their own GPU" { under cgroup1 crowd; }
@test "namespace: 500 launches at once all get their own GPU" { under namespace crowd; }

cgroup_count() { find /sys/fs/cgroup -type d | wc -l; }
leftovers() { wc -l </proc/self/mountinfo && find /tmp /dev /run/lab/tmp /run/lab/home -xdev | wc -l; }

no_pile() {
  local before cgroups
  before=$(leftovers) cgroups=$(cgroup_count)
  enter_job 0 1 2 3 4 5 6 7
  # 255 different sets of GPUs. One run in five is killed as it starts, and one in five while its command runs.
  unfenced bash -c 'for n in {1..1000}; do
      ids=; for gpu in {0..7}; do (((n % 255 + 1) >> gpu & 1)) && ids+=,$gpu; done
      case $((n % 5)) in
        0) gpufence run -G ${ids#,} sleep 1000 & for ((i = n; i > 0; i--)); do :; done; kill -9 $!; wait $! ;;
        1) gpufence run -G ${ids#,} sh -c "kill -9 \$\$" ;;
        *) gpufence run -G ${ids#,} true || exit ;;
      esac
    done 2>/dev/null; true'
  assert_equal "$(leftovers)" "$before"
  (($(cgroup_count) <= cgroups + 20)) || fail "$(cgroup_count) cgroups are left"
}
@test "cgroup2: 1,000 runs, some ended by kill -9, leave no pile" { under cgroup2 no_pile; }
@test "cgroup1: 1,000 runs, some ended by kill -9, leave no pile" { under cgroup1 no_pile; }
@test "namespace: 1,000 runs, some ended by kill -9, leave no pile" { under namespace no_pile; }

no_fence() {
  refused root --fence cgroup -G 0
  # The limit belongs to the outer user namespace, so the machine's own stays as it is.
  try "$SOURCE/tests/e2e/lib/old-kernel" as "$WHO" unshare --user --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces
    exec setpriv --bounding-set=-all gpufence run -G 0 echo COMMAND RAN'
  assert_status 125
  assert_lacks "COMMAND RAN"
  assert_has max_user_namespaces
  assert_has "this kernel has no Landlock"
  assert_has "--fence env"
  assert_equal "$(fenced --fence env -G 5 sh -c 'echo $GPUFENCE_FENCE $CUDA_VISIBLE_DEVICES')" "env 5"
}
@test "with no fence available, run exits 125 before the command and names the cause and the ways forward" {
  under namespace no_fence
}

# Ubuntu 24.04's setting, and the refusal that it causes, are both staged: this kernel need not have AppArmor.
apparmor_forbids() {
  mount -t tmpfs tmpfs /proc/sys/kernel
  echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
  ASAN_OPTIONS=detect_leaks=0 try unfenced strace -f -o /dev/null -e inject=mount:error=EACCES gpufence run --fence namespace -G 0 echo COMMAND RAN
  assert_status 125
  assert_lacks "COMMAND RAN"
  assert_has AppArmor
  assert_has "--fence env"
}
@test "where AppArmor forbids user namespaces, the message says so" { need strace && under namespace apparmor_forbids; }

dry_run() {
  try fenced --dry-run -G 2 touch ran
  assert_status 0
  for text in "$FENCE" GPU-35a012ac /dev/nvidia7 CUDA_VISIBLE_DEVICES=0; do assert_has "$text"; done
  [ ! -e "$LAB/home/$WHO/ran" ]
}
@test "cgroup2: --dry-run prints the plan and runs nothing" { under cgroup2 dry_run; }
@test "cgroup1: --dry-run prints the plan and runs nothing" { under cgroup1 dry_run; }
@test "namespace: --dry-run prints the plan and runs nothing" { under namespace dry_run; }
@test "landlock: --dry-run prints the plan and runs nothing" { under landlock dry_run; }
