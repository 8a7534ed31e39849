#!/usr/bin/env bats
# The tarball, in a home folder on a system whose only C library is glibc 2.28.
load ../e2e/lib/common
load lib/roots

SYSROOT=${GPUFENCE_TOOLCHAIN:-/var/cache/gpufence/toolchain}/x86_64-conda-linux-gnu/sysroot
TREE=/home/user1/gpufence

setup() {
  [ -z "$GPUFENCE_TEST_FROM" ] || skip "a build given with --from is not made for glibc 2.28"
  empty_root
  mkdir -p "$SYSTEM"/{bin,etc,tmp,lib64,root} "$SYSTEM$TREE"
  tar -C "$SYSTEM$TREE" --strip-components=1 -xf "$GPUFENCE_TEST_PACKAGES"/*.tar.gz
}

teardown() { remove_root; }

@test "no program or module asks for anything newer than glibc 2.28, or for a library besides it and PAM" {
  find "$SYSTEM$TREE" -type f -exec readelf --dynamic --version-info {} + >"$SYSTEM/needs" 2>/dev/null || true
  assert_equal "$({ grep -o 'GLIBC_[0-9.]*' "$SYSTEM/needs" && echo GLIBC_2.28; } | sort -V | tail -n 1)" GLIBC_2.28
  run ! grep -Ev '\[(lib(c|m|dl|pthread|pam)|ld-linux-x86-64)\.so' <(grep -E 'NEEDED|RPATH|RUNPATH' "$SYSTEM/needs")
}

@test "on glibc 2.28, from a home folder, it does its main job" {
  cp -a "$SYSROOT"/lib64/{ld-*,lib{c,m,dl,pthread,nss_files}[-.]*so*} "$SYSTEM/lib64"
  cp "$(command -v busybox)" "$SYSTEM/bin"
  busybox --list | grep -vx busybox | xargs -I{} ln -s busybox "$SYSTEM/bin/{}"
  printf '%s\n' root:x:0:0::/root:/bin/sh user1:x:1000:1000::/home/user1:/bin/sh >"$SYSTEM/etc/passwd"
  printf '%s\n' root:x:0: user1:x:1000: >"$SYSTEM/etc/group"
  chown -R 1000:1000 "$SYSTEM/home/user1"
  run inside /lib64/libc.so.6
  assert_has "release version 2.28"
  main_job_works "$TREE/bin"
}
