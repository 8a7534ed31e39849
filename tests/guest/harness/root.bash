# shellcheck shell=bash
# The Debian 13 root file system behind the guest: made when absent, topped up when a package list grows.
HARNESS=$(cd "${BASH_SOURCE[0]%/*}" && pwd)
SOURCE=$(cd "$HARNESS/../../.." && pwd)
BUILD=$(realpath -m "${GPUFENCE_TEST_BUILD:-$SOURCE/build}")
SHARED=$(realpath -m "${GPUFENCE_TEST_SHARED:-$SOURCE/../shared}")
CONDA=$(realpath -m "${GPUFENCE_TEST_CONDA:-/var/cache/gpufence/conda}")
NVIDIA=$(realpath -m "${GPUFENCE_SIM_NVIDIA:-/var/cache/gpufence/nvidia}")
CACHE=${GPUFENCE_GUEST_CACHE:-/var/cache/gpufence/guest}
ROOT=$CACHE/root
GUEST_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
PATH=$PATH:/usr/sbin:/sbin
export SOURCE BUILD SHARED CONDA NVIDIA ROOT GUEST_PATH

say() { printf '%s\n' "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 125
}

require() {
  local program
  [ "$(id -u)" = 0 ] || die "needs root, for debootstrap and chroot"
  for program; do
    command -v "$program" >/dev/null || die "$program is missing: install the packages in scripts/packages/guest.apt"
  done
}

# logged NAME COMMAND...: keeps the output in the cache, and shows its end only on failure.
logged() {
  local log=$CACHE/$1.log
  shift
  "$@" >"$log" 2>&1 </dev/null || {
    tail -n 20 "$log" >&2
    die "failed; the whole log is $log"
  }
}

# with_lock COMMAND...: one process at a time changes the cache.
with_lock() {
  mkdir -p "$CACHE"
  exec 9>"$CACHE/lock"
  flock 9
  "$@" 9>&-
  exec 9>&-
}

# The names in tests/guest/packages/*.apt that the root does not have yet.
missing_packages() {
  [ -e "$CACHE/packages" ] || set -- /dev/null
  awk '{ sub(/#.*/, ""); sub(/\r$/, "") } NF { print $1 }' "$HARNESS"/../packages/*.apt |
    sort -u | comm -23 - "${1:-$CACHE/packages}"
}

# Prints nothing where apt knows no Debian mirror, which leaves the choice to debootstrap.
debian_mirror() {
  # shellcheck disable=SC2016 # apt's own syntax
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p
}

bootstrap() {
  local mirror
  require debootstrap
  mirror=$(debian_mirror) || true
  say "making a Debian 13 root in $ROOT (once; some minutes)"
  rm -rf --one-file-system "$ROOT" "$ROOT.new" "$CACHE/packages"
  logged debootstrap unshare --mount --pid --fork debootstrap --variant=minbase trixie "$ROOT.new" ${mirror:+"$mirror"}
  mv "$ROOT.new" "$ROOT"
}

# Runs a command with the network, and keeps what it writes to the root.
change_root() {
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount --pid --fork --kill-child --mount-proc="$ROOT/proc" sh -ec '
    for file in /etc/hosts /etc/resolv.conf; do
      [ ! -e $file ] || { touch "$ROOT$file"; mount --bind -o ro $file "$ROOT$file"; }
    done
    exec chroot "$ROOT" "$@"' - env PATH="$GUEST_PATH" LC_ALL=C DEBIAN_FRONTEND=noninteractive INITRD=No "$@"
}

install_packages() {
  say "installing in the Debian 13 root: $*"
  printf '#!/bin/sh\nexit 101\n' >"$ROOT/usr/sbin/policy-rc.d"
  chmod +x "$ROOT/usr/sbin/policy-rc.d"
  printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/doc/*' 'path-exclude=/usr/share/locale/*/*' \
    >"$ROOT/etc/dpkg/dpkg.cfg.d/guest"
  # shellcheck disable=SC2016 # for the inner shell
  logged apt change_root sh -ec 'dpkg --configure -a; apt-get update
    apt-get install -y --no-install-recommends "$@"; apt-get clean' - "$@"
  touch "$CACHE/packages"
  printf '%s\n' "$@" | sort -u -o "$CACHE/packages" - "$CACHE/packages"
}

update_root() {
  local packages
  [ -d "$ROOT" ] || bootstrap
  mapfile -t packages < <(missing_packages)
  [ ${#packages[@]} = 0 ] || install_packages "${packages[@]}"
}

ensure_root() {
  if [ ! -d "$ROOT" ] || [ -n "$(missing_packages)" ]; then with_lock update_root; fi
}
