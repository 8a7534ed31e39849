# shellcheck shell=bash
# Throwaway copies of a minimal Debian, for scripts/test-packages. $RELEASE is bookworm or trixie.
# shellcheck disable=SC2154 # bats' `run` sets output
ROOTS=/var/cache/gpufence/packages

# Sets SYSTEM to an empty folder, which remove_root removes.
empty_root() {
  SYSTEM=$(mktemp -d /var/tmp/gpufence-root.XXXXXX)
  chmod 755 "$SYSTEM"
  export SYSTEM
}

remove_root() { [[ ${SYSTEM-} != /var/tmp/gpufence-root.* ]] || rm -rf --one-file-system "$SYSTEM"; }
inside() { timeout "${LIMIT:-1800}" "$SOURCE/tests/packages/lib/enter" "$SYSTEM" "$@" 3>&-; }

# fresh_root [PACKAGE...]: with the user user1, and those packages.
fresh_root() {
  empty_root
  cp -a "$ROOTS/$RELEASE/." "$SYSTEM"
  echo force-unsafe-io >"$SYSTEM/etc/dpkg/dpkg.cfg.d/throwaway"
  inside useradd --create-home --shell /bin/bash user1
  (($# == 0)) || { printf '%s\n' "$@" >"$SYSTEM/root/wanted.apt" && inside /mnt/source/scripts/install-packages /root/wanted.apt; }
}

# main_job_works BIN
main_job_works() {
  run --separate-stderr inside "$1/gpufence-sim" sh /mnt/source/tests/packages/lib/main-job "$1"
  assert_status 0
  assert_output $'none: 0 1 2 3 4 5 6 7\ncgroup: 2\nnamespace: 0 1\ncgroup: 6'
}

# What the root has of ours, apart from the package managers' own records.
our_files() { find "$SYSTEM"/{etc,usr} -name '*gpufence*'; }
