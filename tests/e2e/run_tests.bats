#!/usr/bin/env bats
# scripts/run-tests: what it counts as a failure.
load lib/common

# counted CI COMMAND: runs a file whose one test is COMMAND.
counted() {
  local file=$BATS_TEST_TMPDIR/one.bats
  printf '%s\n' "load $SOURCE/tests/e2e/lib/pbs" "@test one { $2; }" >"$file"
  run env -i PATH="${PATH//"$BATS_LIBEXEC:"/}" CI="$1" GPUFENCE_TEST_PBS=/absent "$SOURCE/scripts/run-tests" "$BUILD" "$file"
}

@test "in CI a skip is a failure, unless OpenPBS is what is missing" {
  counted false 'skip "any reason"'
  assert_status 0
  assert_has "0 passed, 0 failed, 1 skipped"
  counted true 'skip "any reason"'
  assert_status 1
  assert_has "CI does not allow: any reason"
  counted true skip
  assert_status 1
  counted true need_pbs
  assert_status 0
  assert_has "0 passed, 0 failed, 1 skipped"
}
