# shellcheck shell=bash
# gpufence's Slurm plugin and PAM module on a private Slurm. Load after lib/slurm.
#
#   start_fenced_slurm [OPTIONS OF start_slurm]     a node where both are set up as `gpufence setup` says
#   start_plain_slurm [OPTIONS OF start_slurm]      the same before that; on the node, set_up_gpufence does it
#
# NODE=mig before either chooses the simulated node. With --ssh, `ssh gpunode` goes through pam_slurm_adopt and
# `ssh unadopted` does not. The installation is a copy in $PREFIX, which a test may break.
export PREFIX=$LAB/opt

start_plain_slurm() {
  need_slurm
  need "$BUILD/lib/gpufence/spank_gpufence.so" "$BUILD/lib/gpufence/pam_gpufence.so" script
  start_node --cgroup "$(slurm_cgroup)" --node "${NODE:-nvidia8}"
  on_node install_gpufence
  [ -z "${BEFORE_SLURM-}" ] || on_node "$BEFORE_SLURM"
  start_slurm --pam "$(pam_lines)" "$@"
}

start_fenced_slurm() {
  start_plain_slurm --spank "optional $PREFIX/lib/gpufence/spank_gpufence.so" "$@"
  [[ " $* " != *" --ssh "* ]] || on_node set_up_ssh
}

pam_lines() {
  printf '%s\n' 'auth required pam_permit.so' \
    'account [success=1 default=ignore] pam_succeed_if.so quiet rhost = 127.0.1.2' \
    "account required $(slurm_adopt_module) nodename=gpunode" \
    'account required pam_permit.so' 'session required pam_permit.so'
}

# The rest are for use on the node.

# The guest has another Slurm than the build was made for, so there the plugin is rebuilt, once.
install_gpufence() {
  local rebuilt=$BATS_RUN_TMPDIR/spank_gpufence.so
  mkdir -p "$PREFIX"/{bin,lib/gpufence,libexec/gpufence,share/gpufence}
  cp "$BUILD/bin/gpufence" "$PREFIX/bin"
  cp "$BUILD"/lib/gpufence/{spank_gpufence,libgpufence_slurm,pam_gpufence}.so "$PREFIX/lib/gpufence"
  cp "$BUILD"/libexec/gpufence/{build-slurm-plugin,login-helper} "$PREFIX/libexec/gpufence"
  cp -r "$BUILD/share/gpufence/slurm" "$PREFIX/share/gpufence"
  chmod -R go=u-w "$PREFIX"
  printf 'Host unadopted\n  HostName gpunode\n  BindAddress 127.0.1.2\n' >>/etc/ssh/ssh_config
  [ -n "${GPUFENCE_TEST_GUEST-}" ] || return 0
  if [ ! -e "$rebuilt" ]; then
    # In $LAB/bin, `as` is not the assembler.
    PATH=/usr/sbin:/usr/bin "$PREFIX/libexec/gpufence/build-slurm-plugin" >/dev/null
    cp "$PREFIX/lib/gpufence/spank_gpufence.so" "$rebuilt"
  fi
  cp "$rebuilt" "$PREFIX/lib/gpufence"
}

set_up_ssh() { "$PREFIX/bin/gpufence" setup ssh >>/etc/pam.d/sshd; }

set_up_gpufence() {
  "$PREFIX/bin/gpufence" setup slurm >/etc/slurm/plugstack.conf
  [ ! -e "$LAB/host_key" ] || set_up_ssh
  restart_slurmd gpunode
}

stop_daemon() {
  local pid
  pid=$(<"$1")
  kill "$pid"
  await has_ended "$pid"
}

# restart_slurmd [NODE]
restart_slurmd() {
  local node=${1:-gpunode} starts
  starts=$(slurmd_starts "$node")
  stop_daemon "/run/slurmd-$node.pid"
  start_slurmd "$node" &>/dev/null
  await has_started_again "$node" "$starts"
}
slurmd_starts() { grep -c 'slurmd started on' "$LAB/log/slurmd-$1.log"; }
has_started_again() { (($(slurmd_starts "$1") > $2)); }

set_config() { printf '%s\n' "$@" >/etc/gpufence/config.toml; }

# From here on, what is sent to syslog is in $LAB/log/syslog.
start_syslog() {
  perl -MIO::Socket::UNIX -e '$| = 1; umask 0; $log = IO::Socket::UNIX->new(Type => SOCK_DGRAM, Local => "/dev/log") or die;
    print "$_\n" while $log->recv($_, 65536), 1' >"$LAB/log/syslog" 2>&1 </dev/null &
  await test -S /dev/log
}
logged() { grep -qF -- "$1" "$LAB/log/syslog"; }

# in_terminal USER SHELL_COMMAND: what it prints, without carriage returns.
in_terminal() {
  # An input that never ends, as a keyboard's does not.
  [ -p "$LAB/keyboard" ] || mkfifo "$LAB/keyboard" 2>/dev/null || true
  as "$1" env SHELL=/bin/bash timeout "$((2 * ${AWAIT_SECONDS:-60}))" script -qec "$2" /dev/null <>"$LAB/keyboard" | tr -d '\r'
}

# allocate USER SALLOC_OPTIONS...: prints the id of a new job that has no step.
allocate() { as "$1" salloc --no-shell "${@:2}" 2>&1 | sed -n 's/.*Granted job allocation //p' | grep .; }

# gpus_of_job JOB: the indices of its GPUs on nvidia8, by Slurm's own account, where gres.conf is the default.
gpus_of_job() { scontrol -d show job "$1" | gpus_in_details; }
gpus_in_details() {
  local index_of_minor=(2 3 0 1 6 7 4 5) range minor
  grep -q ConstrainDevices=yes /etc/slurm/cgroup.conf || index_of_minor=(0 1 2 3 4 5 6 7)
  for range in $(sed -n 's/.* Nodes=.*GRES=gpu[^ ]*IDX:\([0-9,-]*\).*/\1/p' | tr , ' '); do
    for ((minor = ${range%-*}; minor <= ${range#*-}; minor++)); do echo "${index_of_minor[minor]}"; done
  done | sort
}

# REPORT is a shell command for a task or login. fenced_to INDEX... is what it prints with exactly those GPUs.
# shellcheck disable=SC2016
export REPORT='echo "$(gpufence-probe) [${CUDA_VISIBLE_DEVICES-unset}] ${GPUFENCE_GPUS-unset}"'
fenced_to() { echo "$(gpu_nodes "$@") [$(seq -s, 0 $(($# - 1)))] $(uuids_of "$@")"; }
uuids_of() { for index; do gpu_uuid "$index"; done | paste -sd ,; }

node_is_in_service() { [[ $(sinfo -h -o %T | sort -u) =~ ^(idle|mixed|allocated|completing)$ ]] || fail "$(sinfo -R)"; }
no_cgroups_left() {
  local of_slurm=(-name 'job_*')
  # There Slurm itself leaves a job's empty step_extern after a login, also without gpufence.
  if [[ $(slurm_cgroup) == v1 && $(slurmd -V) == *" 24.11."* ]]; then
    of_slurm=(-name 'step_*' ! -name step_extern -o -path '*/step_extern/gpufence-*')
  fi
  [ -z "$(find /sys/fs/cgroup/ -type d \( "${of_slurm[@]}" -o -name 'gpufence-slurm-*' \) 2>/dev/null)" ]
}
no_records() { ! compgen -G '/run/gpufence/holds/*' >/dev/null; }
