# shellcheck shell=bash
# Lets a benchmark use the end-to-end tests' simulated node without bats. Set GPUFENCE_TEST_BUILD first.
bats_require_minimum_version() { :; }
skip() {
  echo "Skipped: $*"
  exit 0
}
# shellcheck source=tests/e2e/lib/common.bash
. "${BASH_SOURCE[0]%/*}/../tests/e2e/lib/common.bash"
# shellcheck source=tests/e2e/lib/node.bash
. "$SOURCE/tests/e2e/lib/node.bash"
