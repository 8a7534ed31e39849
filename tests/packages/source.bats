#!/usr/bin/env bats
# A user with sudo clones the repository on a minimal Debian, and does what the README and docs/guides/install.md say.
# The tests are one story, in order. Only what is committed is cloned.
load ../e2e/lib/common
load lib/roots

CLONE=/home/user1/gpufence

setup_file() {
  # shellcheck disable=SC2086 # two words or none
  fresh_root git sudo ${GPUFENCE_TEST_CCACHE:+ccache ninja-build}
  echo 'user1 ALL=(ALL) NOPASSWD: ALL' >"$SYSTEM/etc/sudoers.d/user1"
  git init --quiet --bare --initial-branch main "$SYSTEM/srv/gpufence.git"
  git -C "$SOURCE" push --quiet "$SYSTEM/srv/gpufence.git" HEAD:refs/heads/main
  chown -R --reference "$SYSTEM/home/user1" "$SYSTEM/srv/gpufence.git"
  [ -z "${GPUFENCE_TEST_CCACHE-}" ] || build_quickly
  inside su - user1 -c 'git clone --quiet file:///srv/gpufence.git'
}

teardown_file() { remove_root; }

build_quickly() {
  chown -R --reference "$SYSTEM/home/user1" "$GPUFENCE_TEST_CCACHE"
  echo 'set(GPUFENCE_WERROR ON CACHE BOOL "")' >"$SYSTEM/etc/quick.cmake"
  echo "export CCACHE_DIR=/mnt/ccache CCACHE_BASEDIR=$CLONE CCACHE_NOHASHDIR=1 CMAKE_CXX_COMPILER_LAUNCHER=ccache" \
    CMAKE_BUILD_TYPE=Quick CMAKE_GENERATOR=Ninja CMAKE_TOOLCHAIN_FILE=/etc/quick.cmake >>"$SYSTEM/home/user1/.profile"
}

in_clone() { LIMIT=7200 inside su - user1 -c "cd $CLONE && $1"; }

@test "scripts/demo installs what it needs, builds, and shows the fence" {
  run in_clone scripts/demo
  assert_status 0
  assert_has "Under gpufence the kernel refuses"
}

@test "installed from source, it does its main job without the clone" {
  in_clone 'cmake --build build --parallel 2 && sudo cmake --install build'
  mv "$SYSTEM$CLONE"{,.away}
  main_job_works /usr/local/bin
  mv "$SYSTEM$CLONE"{.away,}
  in_clone 'sudo xargs rm <build/install_manifest.txt'
  assert_equal "$(find "$SYSTEM/usr/local" -type f)" ""
}

@test "scripts/test installs what it needs and passes" {
  in_clone "scripts/test $GPUFENCE_TEST_FILES" 2>&1 | tee "$BATS_TEST_TMPDIR/log" | sed -u 's/^/# /' >&3
  tail -n 1 "$BATS_TEST_TMPDIR/log" | grep -E '^[1-9][0-9]* passed, 0 failed'
  assert_equal "$(in_clone 'git status --porcelain')" ""
}
