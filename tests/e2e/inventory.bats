#!/usr/bin/env bats
# `gpufence list` on every kind of node.
# shellcheck disable=SC2016 # jq programs, and commands for another shell
load lib/common
load lib/node
load lib/fences

setup() { need jq; }
teardown() { stop_node; }

# listed FILTER [OPTIONS OF list]: one line for each GPU, as an ordinary user sees them.
listed() { on_node as user1 gpufence list --json "${@:2}" | jq -r ".gpus[] | [$1] | flatten | map(tostring) | join(\" \")"; }

@test "NVIDIA GPUs come in PCI order, each with its compute and graphics nodes; the display controller is left out" {
  start_node
  run listed '.index, .host_index, .pci, (.nodes | sort)'
  assert_output "0 0 0000:07:00.0 /dev/dri/card6 /dev/dri/renderD133 /dev/nvidia2
1 1 0000:0f:00.0 /dev/dri/card5 /dev/dri/renderD132 /dev/nvidia3
2 2 0000:47:00.0 /dev/dri/card8 /dev/dri/renderD135 /dev/nvidia0
3 3 0000:4e:00.0 /dev/dri/card7 /dev/dri/renderD134 /dev/nvidia1
4 4 0000:87:00.0 /dev/dri/card2 /dev/dri/renderD129 /dev/nvidia6
5 5 0000:90:00.0 /dev/dri/card1 /dev/dri/renderD128 /dev/nvidia7
6 6 0000:b7:00.0 /dev/dri/card4 /dev/dri/renderD131 /dev/nvidia4
7 7 0000:bd:00.0 /dev/dri/card3 /dev/dri/renderD130 /dev/nvidia5"
  run listed 'select(.index == 2) | .id, .uuid, .vendor, .model'
  assert_has "$(gpu_uuid 2) $(gpu_uuid 2) nvidia NVIDIA A100-SXM4-80GB"
  assert_equal "$(on_node gpufence list --json | jq .schema)" 1
  run -0 on_node as user1 gpufence list
  assert_equal "$(grep -c 'A100' <<<"$output")" 8
}

@test "MIG instances are listed with the UUIDs that NVML gives, and their capability nodes" {
  start_node --node mig
  run listed '.mig | length'
  assert_output 7
  run listed '.mig[1] | .uuid, .nodes'
  assert_has MIG-1b9a7e30-
  assert_has "/dev/nvidia-caps/nvidia-cap75 /dev/nvidia-caps/nvidia-cap76"
}

@test "AMD partitions are GPUs with ids of their own, in PCI order; unused partitions are not" {
  start_node --node amd
  run listed '.id, .vendor, (.nodes | sort)'
  assert_output "0000:0a:00.0 amd /dev/dri/card9 /dev/dri/renderD136
0000:0a:00.1 amd /dev/dri/card10 /dev/dri/renderD137
0000:0a:00.2 amd /dev/dri/card11 /dev/dri/renderD138
0000:0a:00.3 amd /dev/dri/card12 /dev/dri/renderD139
0000:85:00.0 amd /dev/dri/card1 /dev/dri/renderD128
0000:85:00.1 amd /dev/dri/card2 /dev/dri/renderD129
0000:85:00.2 amd /dev/dri/card3 /dev/dri/renderD130
0000:85:00.3 amd /dev/dri/card4 /dev/dri/renderD131"
}

@test "Intel GPUs, and any other card with a render node, are found through DRM" {
  start_node --node intel
  run listed '.id, .vendor, (.nodes | sort)'
  assert_output "0000:4d:00.0 intel /dev/dri/card2 /dev/dri/renderD129
0000:9a:00.0 intel /dev/dri/card1 /dev/dri/renderD128"
  stop_node
  echo '{"gpus": [{"vendor": "display"}, {"vendor": "other"}]}' >"$BATS_TEST_TMPDIR/node.json"
  start_node --node "$BATS_TEST_TMPDIR/node.json"
  run listed '.vendor, (.nodes | sort)'
  assert_output "other /dev/dri/card1 /dev/dri/renderD128"
}

@test "three vendors on one node share one PCI order" {
  start_node --node mixed
  run listed '.index, .vendor, (.nodes | sort)'
  assert_output "0 nvidia /dev/dri/card4 /dev/dri/renderD131 /dev/nvidia1
1 amd /dev/dri/card2 /dev/dri/renderD129
2 nvidia /dev/dri/card3 /dev/dri/renderD130 /dev/nvidia0
3 intel /dev/dri/card1 /dev/dri/renderD128"
}

@test "640 devices all have different ids, and one can be fenced" {
  echo '{"gpus": [{"vendor": "amd", "count": 80, "partitions": 8}]}' >"$BATS_TEST_TMPDIR/node.json"
  start_node --node "$BATS_TEST_TMPDIR/node.json"
  assert_equal "$(listed .id | sort -u | wc -l)" 640
  for who in root user1; do
    run on_node as $who gpufence run -G 639 gpufence-probe
    assert_output "dri/card1342 dri/renderD1343"
  done
}

@test "a machine with no GPU has an empty list, and exit status 0" {
  start_node --node none
  run -0 on_node as user1 gpufence list
  run -0 on_node as user1 gpufence list --json
  assert_equal "$(jq -c .gpus <<<"$output")" "[]"
}

listing_inside() {
  local pairs='[.gpus[] | [.index, .host_index]]'
  assert_equal "$(fenced -G 6,3 gpufence list --json | jq -c "$pairs")" "[[0,3],[1,6]]"
  assert_equal "$(fenced -G 6,3 gpufence list --all --json | jq -c '[.gpus[].index]')" "[null,null,null,0,null,null,1,null]"
}
@test "cgroup2: inside a fence, only the GPUs within reach are counted" { under cgroup2 listing_inside; }
@test "cgroup1: inside a fence, only the GPUs within reach are counted" { under cgroup1 listing_inside; }
@test "namespace: inside a fence, only the GPUs within reach are counted" { under namespace listing_inside; }
