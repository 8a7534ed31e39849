# shellcheck shell=bash
# The QEMU guest. It boots once and is saved; every later guest resumes from that, on a throw-away disk.
# A running guest is a folder: its pid, console log, control pipes, and the `exchange` folder that both sides write.
# shellcheck source=tests/guest/harness/root.bash
. "${BASH_SOURCE[0]%/*}/root.bash"

CGROUP=v2
CPUS=${GPUFENCE_GUEST_CPUS:-1}
MEMORY=${GPUFENCE_GUEST_MEMORY:-3G}
BOOT_SECONDS=900
MODULES=(virtio_pci virtio_blk ext4 virtio_rng virtio_gpu 9pnet_virtio 9p overlay loop fuse squashfs tun autofs4)
declare -A SHARES=([source]=$SOURCE [build]=$BUILD [shared]=$SHARED [conda]=$CONDA [nvidia]=$NVIDIA)

# Some virtual machines offer a /dev/kvm that cannot run a stock kernel; those have neither processor flag.
accelerator() {
  if [ -n "${GPUFENCE_GUEST_ACCEL-}" ]; then
    echo "$GPUFENCE_GUEST_ACCEL"
  elif [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
    echo kvm
  else
    echo tcg
  fi
}

kernel_options() {
  # Without address randomisation the emulator reuses the code that it has already translated.
  echo -n 'console=ttyS0 quiet panic=-1 mitigations=off nokaslr norandmaps nowatchdog audit=0 selinux=0 apparmor=0' \
    'init_on_alloc=0 randomize_kstack_offset=off tsc=reliable no_timer_check cryptomgr.notests' \
    'drm_kms_helper.fbdev_emulation=0 systemd.show_status=error'
  [ "$CGROUP" = v2 ] || echo -n ' SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1 systemd.unified_cgroup_hierarchy=0' \
    'systemd.legacy_systemd_cgroup_controller=1'
}

digest() { sha256sum | cut -c 1-12; }

make_image() {
  say "making the guest's disk image"
  logged image mke2fs -q -F -t ext4 -O ^has_journal,^metadata_csum -d "$ROOT" "$IMAGE.new" 8G
  # Guests that are running keep the old files open.
  rm -rf "$CACHE"/image-*.raw "$CACHE"/saved-*
  mv "$IMAGE.new" "$IMAGE"
}

# make_initrd FOLDER KERNEL_VERSION
make_initrd() {
  local tree=$1/tree module count=100
  mkdir -p "$tree"/{bin,modules}
  cp "$ROOT/usr/bin/busybox" "$tree/bin"
  cp "$HARNESS"/{init,agent,guest-agent.service} "$tree"
  while read -r module; do
    count=$((count + 1))
    xz -dcf "$ROOT$module" >"$tree/modules/$count.ko"
  done < <(chroot "$ROOT" modprobe -S "$2" --show-depends -a "${MODULES[@]}" |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
  (cd "$tree" && find . | cpio --quiet -o -H newc) >"$1/initrd"
  rm -r "$tree"
}

# launch GUEST QEMU_OPTION...: starts QEMU in the background. Its devices never vary, or it could not resume.
launch() {
  local guest=$1 tag folder shares=()
  shift
  mkdir -p "$guest"/{exchange/results,empty}
  mkfifo "$guest"/{control,monitor}.{in,out}
  for tag in source build shared conda nvidia; do
    folder=${SHARES[$tag]}
    if [ -d "$folder" ]; then echo "$tag $folder"; else folder=$guest/empty; fi
    shares+=(-virtfs "local,path=${folder//,/,,},mount_tag=$tag,security_model=none,readonly=on,multidevs=remap")
  done >"$guest/exchange/mounts"
  TMPDIR=$guest qemu-system-x86_64 -accel "$(accelerator)" -cpu Nehalem -smp "$CPUS" -m "$MEMORY" \
    -nodefaults -nic none -display none -no-reboot -daemonize -pidfile "$guest/pid" \
    -serial "file:$guest/console" -serial "pipe:$guest/control" -monitor "pipe:$guest/monitor" \
    -device virtio-gpu-pci -device virtio-gpu-pci -device virtio-gpu-pci -device virtio-rng-pci \
    -virtfs "local,path=$guest/exchange,mount_tag=exchange,security_model=mapped-xattr,fmode=0644,dmode=0755" \
    "${shares[@]}" "$@" </dev/null >"$guest/qemu.log" 2>&1 || die "QEMU did not start: $(<"$guest/qemu.log")"
}

# QEMU removes its pid file when it exits; the command line guards against a pid left from a crash.
is_running() {
  local pid
  { read -r pid <"$1/pid" && grep -qF "$1/pid" "/proc/$pid/cmdline"; } 2>/dev/null
}

# Opening for reading too keeps a write from blocking when QEMU has gone.
send() { printf '%s\n' "${*:2}" 1<>"$1.in"; }

halt() {
  if is_running "$1"; then kill -KILL "$(<"$1/pid")"; fi
  rm -rf "$1"
}

# await_guest GUEST SECONDS COMMAND...: fails when the guest dies or the time is up first.
await_guest() {
  local deadline=$((SECONDS + $2))
  until "${@:3}"; do
    is_running "$1" && ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

is_ready() { read -r -t 0 <>"$1/control.out"; }
has_exited() { ! is_running "$1"; }

is_saved() {
  local line
  send "$1/monitor" info migrate
  while read -r -t 0.1 line; do
    [[ $line != *'status: completed'* ]] || return 0
  done <>"$1/monitor.out"
  return 1
}

boot_and_save() (
  local new=$CACHE/booting kernel
  local guest=$new/guest
  say "booting the guest with cgroup $CGROUP, to save it (once)"
  halt "$guest"
  rm -rf "$new"
  trap 'halt "$CACHE/booting/guest"' EXIT
  kernel=$(readlink -f "$ROOT/vmlinuz")
  make_initrd "$new" "${kernel##*/vmlinuz-}"
  cp "$kernel" "$new/kernel"
  qemu-img create -q -f qcow2 -F raw -b "$IMAGE" "$new/disk"
  launch "$guest" -drive "file=$new/disk,if=virtio,cache=unsafe" \
    -kernel "$new/kernel" -initrd "$new/initrd" -append "$(kernel_options)"
  await_guest "$guest" $BOOT_SECONDS is_ready "$guest" || die "the guest did not boot: $(tail -n 40 "$guest/console")"
  send "$guest/monitor" stop
  send "$guest/monitor" migrate_set_parameter max-bandwidth 100G
  send "$guest/monitor" "migrate \"exec:cat >'$new/memory'\""
  await_guest "$guest" $BOOT_SECONDS is_saved "$guest" || die "QEMU could not save the guest: $(<"$guest/qemu.log")"
  send "$guest/monitor" quit
  await_guest "$guest" $BOOT_SECONDS has_exited "$guest" || has_exited "$guest" || die "QEMU did not exit"
  mv "$guest/console" "$new"
  halt "$guest"
  mv "$new" "$SAVED"
)

# Sets IMAGE and SAVED, whose names cover everything that went into them.
name_files() {
  IMAGE=$CACHE/image-$(digest <"$CACHE/packages").raw
  SAVED=$CACHE/saved-$CGROUP-$({
    echo "$IMAGE $CPUS $MEMORY $(accelerator)"
    qemu-system-x86_64 --version
    cat "$HARNESS"/{init,agent,guest-agent.service,machine.bash}
  } | digest)
}

update_saved_guest() {
  name_files
  [ -e "$IMAGE" ] || make_image
  [ -d "$SAVED" ] || boot_and_save
}

ensure_saved_guest() {
  require qemu-system-x86_64 qemu-img mke2fs cpio xz
  ensure_root
  name_files
  [ -d "$SAVED" ] || with_lock update_saved_guest
}

# resume GUEST: needs ensure_saved_guest.
resume() {
  launch "$1" -drive "file=$SAVED/disk,if=virtio,snapshot=on" -incoming "exec:cat '$SAVED/memory'" \
    -kernel "$SAVED/kernel" -initrd "$SAVED/initrd" -append "$(kernel_options)"
  await_guest "$1" $BOOT_SECONDS is_saved "$1" || die "the guest did not resume: $(<"$1/qemu.log")"
  send "$1/monitor" cont
  send "$1/control" wake "$(date +%s.%N)"
}
