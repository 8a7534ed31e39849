#!/usr/bin/env bats
# NVIDIA's real libcuda, NVML and nvidia-smi as the judges of each fence, and of what gpufence says about them.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # commands in quotes are for another shell; `try` sets output
load lib/common
load lib/node
load lib/nvidia
load lib/fences
load lib/doctor

setup() { need_nvidia && need jq /usr/bin/python3; }
teardown() { stop_node; }

# by_smi LAUNCHER...: the UUIDs of the GPUs and instances that nvidia-smi lists.
by_smi() { { "$@" nvidia-smi -L || true; } | sed -n 's/.*(UUID: \(.*\))$/\1/p' | paste -sd ' '; }
by_cuda() { "$@" gpufence-cuda-probe || true; }

whole_gpus() {
  local unmasked=(env -u CUDA_VISIBLE_DEVICES) index
  assert_equal "$(by_cuda unfenced)" "$(gpu_uuids {0..7})"
  assert_equal "$(by_smi unfenced)" "$(gpu_uuids {0..7})"
  # Variables alone hold neither NVML nor a job that drops them.
  assert_equal "$(by_cuda fenced --fence env -G 5,2)" "$(gpu_uuids 5 2)"
  assert_equal "$(by_cuda fenced --fence env -G 5,2 "${unmasked[@]}")" "$(gpu_uuids {0..7})"
  assert_equal "$(by_smi fenced --fence env -G 5,2)" "$(gpu_uuids {0..7})"

  assert_equal "$(fenced -G 5,2 printenv GPUFENCE_FENCE)" "$FENCE"
  assert_equal "$(by_cuda fenced -G 5,2)" "$(gpu_uuids 5 2)"
  assert_equal "$(by_cuda fenced -G 5,2 --id-format uuid)" "$(gpu_uuids 5 2)"
  assert_equal "$(by_cuda fenced -G 5,2 "${unmasked[@]}")" "$(gpu_uuids 2 5)"
  assert_equal "$(by_smi fenced -G 5,2)" "$(gpu_uuids 2 5)"
  # By minor, GPU 2 comes before GPU 0, and 7 before 4.
  assert_equal "$(by_cuda fenced -G 0,7,2,4)" "$(gpu_uuids 0 7 2 4)"
  assert_equal "$(by_cuda fenced -G 5,2 gpufence run -G "$(gpu_uuid 2)")" "$(gpu_uuid 2)"
  for index in {0..7}; do assert_equal "$(by_cuda fenced -G "$index")" "$(gpu_uuid "$index")"; done
  assert_equal "$(by_cuda fenced -G 5 env CUDA_VISIBLE_DEVICES="$(gpu_uuid 2)")" "error 100"
  assert_equal "$(by_cuda fenced -G none "${unmasked[@]}")" "error 100"
  assert_equal "$(by_smi fenced -G none)" ""
}
@test "CUDA and nvidia-smi have exactly the GPUs named, CUDA in that order: cgroup v2" { under cgroup2 whole_gpus; }
@test "CUDA and nvidia-smi have exactly the GPUs named, CUDA in that order: cgroup v1" { under cgroup1 whole_gpus; }
@test "CUDA and nvidia-smi have exactly the GPUs named, CUDA in that order: namespace" { under namespace whole_gpus; }
@test "CUDA and nvidia-smi have exactly the GPUs named, CUDA in that order: landlock" { under landlock whole_gpus; }

instances() {
  local ids
  mapfile -t ids < <(grep -Eo '(GPU|MIG)-[0-9a-f-]+' "$SOURCE/sim/nodes/mig.json")
  assert_equal "$(by_smi unfenced)" "${ids[*]}"
  assert_equal "$(by_cuda unfenced)" "${ids[1]}"
  assert_equal "$(by_cuda unfenced env CUDA_VISIBLE_DEVICES="${ids[6]}")" "${ids[6]}"

  assert_equal "$(fenced -G "${ids[3]}" printenv GPUFENCE_FENCE)" "$FENCE"
  assert_equal "$(by_cuda fenced -G "${ids[3]}")" "${ids[3]}"
  assert_equal "$(by_cuda fenced -G "${ids[3]}" env -u CUDA_VISIBLE_DEVICES)" "${ids[3]}"
  assert_equal "$(by_smi fenced -G "${ids[3]}")" "${ids[0]} ${ids[3]}"
  [[ $(by_cuda fenced -G "${ids[3]}" env CUDA_VISIBLE_DEVICES="${ids[6]}") != *"${ids[6]}"* ]]
  # This release of CUDA takes only the first instance named.
  assert_equal "$(by_cuda fenced -G "${ids[5]},${ids[2]}")" "${ids[5]}"
  assert_equal "$(by_smi fenced -G "${ids[5]},${ids[2]}")" "${ids[0]} ${ids[2]} ${ids[5]}"
}
@test "CUDA and nvidia-smi have only the MIG instances named: cgroup v2" { under cgroup2 instances --node mig; }
@test "CUDA and nvidia-smi have only the MIG instances named: cgroup v1" { under cgroup1 instances --node mig; }
@test "CUDA and nvidia-smi have only the MIG instances named: namespace" { under namespace instances --node mig; }
@test "CUDA and nvidia-smi have only the MIG instances named: landlock" { under landlock instances --node mig; }

activity() {
  as user2 sleep 999 &
  local pid=$!
  await grep -qx sleep /proc/$pid/comm
  printf '%s\n' "usage $(gpu_uuid 5) 30720 64" "compute $(gpu_uuid 5) $pid 30000" >>/run/gpufence-sim/nvml
  local query=(nvidia-smi '--format=csv,noheader,nounits')
  assert_equal "$("${query[@]}" -i 5 --query-gpu=memory.used,memory.total,utilization.gpu)" "30720, 81920, 64"
  assert_equal "$("${query[@]}" --query-compute-apps=gpu_uuid,pid)" "$(gpu_uuid 5), $pid"
  try as user1 gpufence status
  [[ $(grep '^5 ' <<<"$output") == *" 30/80G "*" 64%"* ]] || fail "$output"
  assert_has "user2, process $pid: sleep 999"
  assert_equal "$(grep -c ' 0/80G ' <<<"$output")" 7
}
@test "status shows the memory, utilisation and process that nvidia-smi shows" { start_node && run_story activity; }

daemon() {
  as user1 setsid --fork env -i PATH=/usr/local/bin:/usr/bin sh -c 'cd /; { gpufence-cuda-probe; nvidia-smi -L | wc -l; } >$0.new; mv $0.new $0' "$PWD/seen"
  await test -e seen
  assert_equal "$(<seen)" "$(gpu_uuids {0..7})"$'\n'8
}
@test "a daemon with an empty environment has the libraries too" { start_node && run_story daemon; }

@test "the libraries load no module into this machine's kernel" {
  need strace
  start_node
  run on_node strace -f -e trace=execve sh -c 'gpufence-cuda-probe; nvidia-smi -L'
  assert_has "$(gpu_uuids {0..7})"
  assert_lacks modprobe
}

random_masks() {
  local compare=(/usr/bin/python3 "$SOURCE/tests/e2e/lib/random_masks.py")
  try "${compare[@]}" 1 60
  assert_status 0 && assert_output ""
  # GPUs 0 and 1 have UUIDs that start alike, and here only one of them counts.
  try gpufence run -G 1,2,5,7 "${compare[@]}" 2 60
  assert_status 0 && assert_output ""
}
@test "doctor reads seeded random masks as CUDA does" { start_node && run_story random_masks; }

# reads MASK "FINDING" INDEX...: CUDA has those GPUs, and doctor says so.
reads() {
  assert_equal "$(by_cuda env CUDA_VISIBLE_DEVICES="$1" | sed '/^error/d')" "$(gpu_uuids "${@:3}")"
  assert_finds "$2" env CUDA_VISIBLE_DEVICES="$1" gpufence doctor
  try env CUDA_VISIBLE_DEVICES="$1" gpufence doctor --json
  assert_equal "$(jq -r '.gpus | map(select(.index)) | sort_by(.index) | map(.id) | join(" ")' <<<"$output")" "$(gpu_uuids "${@:3}")"
}
odd_masks() {
  reads '5, 2 ' "" 5 2
  reads 0-3,6 mask-malformed 0 6
  reads "1,$(gpu_uuid 2)" mask-malformed 1
  assert_has "is of another kind than the first entry"
  reads 1,2,1 mask-malformed
  reads 1,9,2 mask-out-of-range 1
}
@test "doctor reports a mask that CUDA reads otherwise than it was meant" { start_node && run_story odd_masks; }

# compiles LINES: with those checks of our declarations.
compiles() {
  c++ -std=c++20 -fsyntax-only -I "$SOURCE/src" -I "$NVIDIA/include" -include "$BATS_TEST_DIRNAME/lib/nvml_api_check.h" -x c++ - <<<"$1"
}
@test "every NVML call is declared as in nvml.h" {
  need c++
  local api=$SOURCE/src/node/nvml_api.h checks
  assert_equal "$(grep -rl '"nvml[A-Z][A-Za-z0-9_]*"' "$SOURCE/src")" "$api"
  checks=$(sed -En 's/.*(k[A-Za-z]+)\{"(nvml.*)"\};/SAME_FUNCTION(\1, \2);/p' "$api")
  assert_equal "$(wc -l <<<"$checks")" "$(grep -c '"nvml[A-Z]' "$api")"
  compiles "$checks"
  run ! compiles 'SAME_FUNCTION(kMemory, nvmlDeviceGetMemoryInfo_v2);'
  assert_has "static"
}
