#!/usr/bin/env bats
# The real Flux, from the installation that GPUFENCE_TEST_FLUX names. docs/reference/support.md says how to run this.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # jobs expand their own variables; `try` sets output
load ../e2e/lib/common
load ../e2e/lib/node
load ../e2e/lib/service
load ../e2e/lib/slurm
load ../e2e/lib/doctor
load ../e2e/lib/starters

setup() {
  PATH=$PATH:${GPUFENCE_TEST_FLUX:?set it to the prefix of a Flux installation}/bin
  start_node --cgroup "$(if [[ $BATS_TEST_DESCRIPTION == *Slurm* ]]; then slurm_cgroup; else echo v2; fi)"
}
teardown() { stop_node; }

# instance USER IDS [SETTING...]: an instance of that user's, which offers those GPUs. `f` is then its command.
instance() {
  OWNER=$1
  mkdir -p /etc/flux
  cp -rn "$GPUFENCE_TEST_FLUX/etc/flux/shell" /etc/flux
  mount --bind /etc/flux/shell "$GPUFENCE_TEST_FLUX/etc/flux/shell"
  printf '%s\n' '[resource]' 'noverify = true' '[[resource.config]]' 'hosts = "gpunode"' 'cores = "0-3"' \
    "gpus = \"$2\"" "${@:3}" >"$LAB/flux.toml"
  as "$OWNER" "${OUTER[@]}" flux start --config-path="$LAB/flux.toml" \
    sh -c 'echo $FLUX_URI >$TMPDIR/uri; exec sleep infinity' </dev/null >"$LAB/flux.log" 2>&1 &
  await test -s "$TMPDIR/uri" || fail "$(<"$LAB/flux.log")"
}
f() { as "$OWNER" env FLUX_URI="$(<"$TMPDIR/uri")" flux "$@"; }
flux_run() { f run -o cpu-affinity=off "$@"; }
batch() {
  f job attach "$(f batch -o cpu-affinity=off --output="$TMPDIR/batch.out" -n1 "$1" --wrap "$2")" >&2
  cat "$TMPDIR/batch.out"
}

no_administrator() {
  instance user1 2-3
  assert_equal "$(flux_run -g2 gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  assert_equal "$(flux_run -g2 gpufence run gpufence-probe)" "$(gpu_nodes 2 3)"
  assert_equal "$(flux_run gpufence run gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(cuda_sees flux_run -g2 -o gpu-affinity=off env CUDA_VISIBLE_DEVICES=0 gpufence run)" "$(uuids 2 3)"
  assert_equal "$(flux_run -n2 -g1 -o gpu-affinity=per-task gpufence run gpufence-cuda-probe | sort | xargs)" \
    "$(uuids 2 3 | xargs -n1 | sort | xargs)"
  assert_equal "$(batch -g2 'gpufence run gpufence-probe')" "$(gpu_nodes 2 3)"
  try flux_run -g2 env CUDA_VISIBLE_DEVICES=0 gpufence doctor
  assert_status 1
  assert_has "Flux job f"
  assert_healthy flux_run -g2 gpufence run gpufence doctor
}
@test "run finds the GPUs of a job, of a task and of a batch script" { run_story no_administrator; }

inside_a_fence() {
  OUTER=(gpufence run -G '4,6')
  instance user1 1
  assert_equal "$(cuda_sees flux_run -g1)" "$(uuids 6)"
  assert_equal "$(flux_run -g1 gpufence run gpufence-probe)" "$(gpu_nodes 6)"
}
@test "an instance inside a fence counts the GPUs of that fence" { run_story inside_a_fence; }

under_slurm() {
  as user2 srun --gres=gpu:3 sh -c 'touch $TMPDIR/first; exec sleep infinity' >/dev/null 2>&1 &
  await test -e "$TMPDIR/first"
  OUTER=(srun --gres=gpu:2 --mpi=none sh -c 'gpufence run gpufence-cuda-probe >$TMPDIR/outer; exec gpufence run "$@"' -)
  instance user1 1
  assert_equal "$(wc -w <"$TMPDIR/outer")" 2
  assert_equal "$(cuda_sees flux_run -g1 gpufence run)" "$(xargs -n1 <"$TMPDIR/outer" | tail -1)"
  assert_equal "$(flux_run gpufence run gpufence-probe)" "$(gpu_nodes)"
}
@test "a job of an instance under Slurm has its share of the Slurm job's GPUs" {
  start_slurm --constrain
  run_story under_slurm
}

# Without flux-imp, the prolog is root's only in an instance of root's.
administrator() {
  gpufence setup flux | sh -e
  instance root 2-3 '[job-manager]' 'plugins = [{ load = "perilog.so" }]' \
    'prolog = { per-rank = true, command = ["/etc/flux/system/prolog.d/gpufence"] }' \
    'epilog = { per-rank = true, command = ["/etc/flux/system/epilog.d/gpufence"] }'
  refused "the gpufence service is not running" flux_run -g1
  start_guard
  assert_equal "$(flux_run gpufence-probe)" "$(gpu_nodes)"
  assert_equal "$(flux_run -g2 -o gpu-affinity=off gpufence-probe)" "$(gpu_nodes 2 3)"
  assert_equal "$(flux_run -o initrc=/dev/null gpufence-probe)" "$(gpu_nodes 0 1 2 3 4 5 6 7)"
  assert_equal "$(cuda_sees flux_run -g2)" "$(uuids 2 3)"
  assert_equal "$(flux_run -n2 -g1 -o gpu-affinity=per-task sh -c 'echo $CUDA_VISIBLE_DEVICES $(gpufence-probe)' | sort)" \
    "0 $(gpu_nodes 2 3)"$'\n'"1 $(gpu_nodes 2 3)"
  assert_equal "$(batch -g2 'flux run -g2 gpufence-cuda-probe' | xargs)" "$(uuids 2 3)"

  local id
  id=$(f submit -o cpu-affinity=off -g2 sleep infinity)
  f job wait-event "$id" start >/dev/null
  id=$(f job id --to=f58plain "$id")
  assert_equal "$(held)" "flux $id 0 2"
  assert_equal "$(as user2 gpufence-probe)" "$(gpu_nodes 0 1 4 5 6 7)"
  try gpufence status
  assert_has "$id"
  f cancel "$id"
  await nothing_is_held
  try gpufence history
  assert_has "$id"
  assert_equal "$(f resource drain -n)" ""
}
@test "the printed lines fence, record and guard every job, and a failure drains no node" { run_story administrator; }
