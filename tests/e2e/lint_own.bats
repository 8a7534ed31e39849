#!/usr/bin/env bats
# lint on gpufence's own settings.
load lib/common
load lib/node

setup() { need jq; }
teardown() { stop_node; }

found() { gpufence lint --json "$@" | jq -r '.findings[] | "\(.file | split("/")[-1]):\(.line)"' | xargs; }

break_settings() {
  mkdir -p "$1/config.d"
  printf '%s\n' 'mode = "off"' 'moed = 1' 'slurm.allocation_shell = "no"' >"$1/config.toml"
  printf '%s\n' '' 'mode = “off”' >"$1/config.d/10-site.toml"
  echo 'no TOML' >"$1/config.d/10-site.toml.rpmsave"
}

@test "every mistake in a copy of the settings is listed, however the copy is named" {
  cd "$BATS_TEST_TMPDIR"
  break_settings etc/gpufence
  break_settings staging
  local path
  for path in . etc etc/gpufence etc/gpufence/config.{d,toml} staging staging/config.toml; do
    assert_equal "$path: $(found "$path")" "$path: 10-site.toml:2 config.toml:2 config.toml:3"
  done
  run gpufence lint staging/config.d/10-site.toml
  assert_status 1
  assert_has "curly quotes"
  assert_has "checked 1 file"
}

own_files() {
  echo 'mode = "report"' >/etc/gpufence/config.toml
  try as user1 gpufence lint /etc/gpufence
  assert_output "checked 1 file: no problems"
  break_settings /etc/gpufence
  try as user1 gpufence lint
  assert_status 1
  assert_has "/etc/gpufence/config.toml:2: error: there is no setting 'moed'"
  assert_has "/etc/gpufence/config.d/10-site.toml:2: error: not valid TOML"
}
@test "with no path, lint checks this node's settings" {
  start_node
  run_story own_files
}
