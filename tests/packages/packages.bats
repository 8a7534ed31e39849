#!/usr/bin/env bats
# The .deb and the .rpm on a minimal Debian.
# shellcheck disable=SC2016 # quoted commands are for a shell in the root
load ../e2e/lib/common
load lib/roots

teardown() { remove_root; }

@test "the .deb installs with no other package, enables nothing, does its main job, and leaves nothing" {
  fresh_root
  inside sh -c 'dpkg --install /mnt/packages/gpufence_*.deb'
  assert_equal "$(find "$SYSTEM/etc" -name '*gpufence*')" ""
  main_job_works /usr/bin
  inside dpkg --purge gpufence
  assert_equal "$(our_files)" ""
}

@test "lintian has no error and no warning" {
  fresh_root lintian
  inside su user1 -c 'lintian --fail-on error,warning /mnt/packages/*.deb'
}

# On Debian, rpm cannot see that the dependencies are met.
@test "the .rpm installs, upgrades, does its main job, and leaves nothing" {
  fresh_root rpm
  inside sh -c 'rpm --nodeps --install /mnt/packages/*.rpm && rpm --nodeps --upgrade --force /mnt/packages/*.rpm'
  assert_equal "$(inside rpm --query --file --queryformat '%{NAME}' /usr/lib/gpufence/spank_gpufence.so)" gpufence-slurm
  run inside rpm --query --provides gpufence
  assert_lacks .so
  main_job_works /usr/bin
  inside rpm --nodeps --erase gpufence gpufence-slurm
  assert_equal "$(our_files)" ""
}

@test "under running jobs, a lease, Slurm and sshd, an upgrade and a removal harm nothing" {
  local revision lists=("$SOURCE"/scripts/packages/{node,slurm-lab}.apt) from=()
  # shellcheck disable=SC2046 # one package a line
  fresh_root bats libslurm-dev $(grep -hv '^#' "${lists[@]}")
  [ -z "$GPUFENCE_TEST_FROM" ] || from=(--from "$GPUFENCE_TEST_FROM")
  for revision in 1 2; do
    "$SOURCE/packaging/build" "${from[@]}" --slurm "$SYSTEM/usr" --revision $revision --output "$SYSTEM/opt/$revision" deb
  done
  # The simulator must outlive the package.
  dpkg-deb --extract "$SYSTEM"/opt/1/gpufence_*.deb "$SYSTEM/opt/tools"
  rm "$SYSTEM/opt/tools/usr/bin/gpufence"
  cc -o "$SYSTEM/opt/tools/usr/bin/gpufence-probe" -static "$SOURCE/sim/probe.c"
  # The node has users of these names.
  inside userdel user1
  run inside env GPUFENCE_TEST_BUILD=/opt/tools/usr bats /mnt/source/tests/packages/lib/upgrade.bats
  assert_status 0
  assert_lacks '# skip'
}
