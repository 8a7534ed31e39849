# shellcheck shell=bash
# A private, real Slurm on a simulated node (node.bash). stop_node ends it.
#
#   load lib/common
#   load lib/node
#   load lib/slurm
#   setup_file() { start_node --cgroup "$(slurm_cgroup)" && start_slurm --constrain; }    # or per test
#   teardown_file() { stop_node; }
#   @test "..." { run on_node as user1 srun --gres=gpu:1 gpufence-probe; }
#
# slurm-start, beside this file, lists start_slurm's options.
# Between start_node and start_slurm, a test may prepare the node's /etc.
# A batch job waits up to 3 s for the scheduler; srun and salloc start at once.
# A new job first waits for those that are completing, and srun is always --quiet: see slurm-client.
# Logs are in $LAB/log; print_slurm_logs in teardown shows them when a test fails.

need_slurm() { need slurmd slurmctld srun munged; }

# Slurm refuses cgroup v2 on a machine that has any v1 hierarchy.
slurm_cgroup() { if grep -q :devices: /proc/self/cgroup; then echo v1; else echo v2; fi; }

slurm_adopt_module() { compgen -G '/lib/*/security/pam_slurm_adopt.so' || echo /lib/security/pam_slurm_adopt.so; }

# start_slurm [OPTIONS]
start_slurm() {
  need_slurm
  [[ " $* " != *" --ssh "* ]] || need sshd ssh "$(slurm_adopt_module)"
  on_node "$LAB/source/tests/e2e/lib/slurm-start" "$@" 3>&- 4>&- </dev/null
}

print_slurm_logs() { [ -z "${NODE_ROOT-}" ] || tail -n 20 "$NODE_ROOT$LAB"/log/* || true; }

# The rest are for use on the node, in a function given to on_node.

# start_slurmd [NODE]: also for a restart. On cgroup v2 it wants a cgroup to itself, as under systemd.
start_slurmd() (
  local node=${1:-gpunode}
  local own=/sys/fs/cgroup/system.slice/slurmd-$node.service
  mkdir -p "$LAB/spool/$node"
  [ -d /sys/fs/cgroup/devices ] || { mkdir -p "$own" && echo 0 >"$own/cgroup.procs"; } || exit
  exec slurmd -N "$node"
)

job_is() { [ "$(squeue -h -j "$1" -o %T)" = "$2" ]; }
no_jobs() { [ -z "$(squeue -h)" ]; }

# hold_job USER SBATCH_OPTIONS...: starts a job that only waits, and prints its id once its script runs.
hold_job() {
  local job
  # shellcheck disable=SC2016 # for the job's shell
  job=$(as "$1" sbatch --parsable -o /dev/null "${@:2}" --wrap ': >"held.$SLURM_JOB_ID"; exec sleep infinity') &&
    await test -e "$LAB/home/$1/held.$job" && echo "$job"
}

cancel_jobs() {
  scancel --partition main
  await no_jobs
}
