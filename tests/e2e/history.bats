#!/usr/bin/env bats
# gpufence history.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031,SC2317 # quoted commands are for another shell; `try` sets output
load lib/common
load lib/node
load lib/leases
load lib/service

setup() { need jq /usr/bin/python3; }
teardown() { stop_node; }
story() { start_node && run_story "$1"; }

records() { as user4 gpufence history --json "${@:2}" | jq -c "$1"; }
has_records() { [ "$(records '.records | length')" = "$1" ]; }

real_runs() {
  try gpufence history
  assert_status 0
  assert_has "gpufence setup service"
  start_service
  as user1 gpufence run -G 2,3 --name '=HYPERLINK("x","y")' true secret
  await has_records 1
  hold user2 b -G 0 --name sweep
  as user2 gpufence cancel sweep
  await has_records 2
  assert_equal "$(records '.records[0] | [.kind, .user, .gpus, .ended_by]')" \
    "[\"lease\",\"user1\",[\"$(gpu_uuid 2)\",\"$(gpu_uuid 3)\"],\"exit\"]"
  [[ $(records '.records[].ended_by' --user user2) == *cancel* ]]
  try gpufence history
  assert_has " user1 "
  assert_has " 2,3 "
  assert_equal "$(grep -rl secret /var/lib/gpufence)" ""
  assert_equal "$(gpufence history --csv | /usr/bin/python3 -c 'import csv, sys; print([r["name"] for r in csv.DictReader(sys.stdin)])')" \
    "['\\'=HYPERLINK(\"x\",\"y\")', 'sweep']"
}
@test "it lists what ran and how it ended, with no arguments, and a name stays text in the CSV" { story real_runs; }

# add KIND UID HOURS-AGO HOURS IDLE-HOURS INDEX...
add() {
  local end=$((NOW - $3 * 3600)) index
  for index in "${@:6}"; do gpu_uuid "$index"; done |
    jq -Rnc --arg kind "$1" "{\$kind, id: \"x\", uid: $2, gpus: [inputs], start: $((end - $4 * 3600)), end: $end, idle_seconds: $(($5 * 3600)), schema: 1}" \
      >>"/var/lib/gpufence/history/$(date -ud "@$end" +%Y-%m).jsonl"
}
months_report() {
  NOW=$(date +%s)
  mkdir -p /var/lib/gpufence/history
  add lease 61001 2000 10 0 0
  add lease 61001 1 3 1 0 1
  local file
  file=$(find /var/lib/gpufence/history -type f | sort | tail -n 1)
  printf '{"kind":"lea\n\0\0\0\n' >>"$file"
  add slurm 61002 1 2 0 1
  add reservation 61002 1 5 0 1
  add drain 0 1 50 0 2
  add trespass 61003 1 1 0 1
  totals() { gpufence history --json "$@" 2>errors | jq -c '[.totals[] | [.user // .gpu, .gpu_hours + 0, .idle_hours + 0, .trespasses]]' || true; }
  assert_equal "$(totals --by user)" '[["user1",16,2,0],["user2",2,0,0],["user3",0,0,1]]'
  assert_equal "$(totals --by gpu --since 30d)" "[[\"$(gpu_uuid 0)\",3,1,0],[\"$(gpu_uuid 1)\",5,1,1]]"
  try gpufence history --by user --user user2
  assert_status 1
  assert_has "$file:2: this line is damaged; 2 lines"
  assert_equal "$(grep ^user <<<"$output" | xargs)" "user2 1 2.0 0.0 5.0 0"

  for words in '--since soon' '--user nobody-here' '--by colour'; do
    # shellcheck disable=SC2086 # an option and its value
    try gpufence history $words
    assert_status 2
    assert_has "${words#* }"
  done
}
@test "it adds up hours by user and GPU, a damaged line costs no other, and bad input is named" { story months_report; }
