# shellcheck shell=bash
# A private, real Grid Engine on a simulated node (node.bash). stop_node ends it. gridengine-start describes it.

need_gridengine() { need sge_qmaster sge_execd qconf; }

start_gridengine() {
  need_gridengine
  on_node "$LAB/source/tests/e2e/lib/gridengine-start" 3>&- 4>&- </dev/null
}

# The rest are for use on the node.

# sge_execd learns of a change with its next load report.
set_up_gpufence() {
  gpufence setup gridengine | sh >/dev/null 2>&1
  await jobs_are_fenced
}
jobs_are_fenced() { [ "$(in_job user4 gpufence-probe)" = "$(gpu_nodes)" ]; }

# in_job USER [OPTIONS] COMMAND...
in_job() { as "$1" qrsh -now n -nostdin "${@:2}"; }

# submit USER [OPTIONS]: submits standard input as a script, and prints the job's number.
submit() { as "$1" qsub -terse -j y -o "$LAB/home/$1/out.\$JOB_ID" "${@:2}" | cut -d. -f1; }

# hold_job USER [OPTIONS]: starts a job that lists CUDA's GPUs and then waits, and prints its number.
hold_job() {
  local job
  job=$(echo 'gpufence-cuda-probe; echo ready; exec sleep infinity' | submit "$@")
  await grep -qsx ready "$LAB/home/$1/out.$job" && echo "$job"
}
# cuda_in USER JOB
cuda_in() { grep -o 'GPU-[0-9a-f-]*' "$LAB/home/$1/out.$2" | paste -sd ' '; }

no_jobs() { [ -z "$(qstat -u '*')" ]; }
no_holds() { ! compgen -G '/run/gpufence/holds/gridengine-*' >/dev/null; }

delete_jobs() {
  qdel -u '*' >/dev/null 2>&1 || true
  await no_jobs
}

assert_no_error_state() { assert_equal "$(qstat -f -qs E)" ''; }
