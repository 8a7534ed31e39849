#!/usr/bin/env bats
# `gpufence lint` as a user runs it. Each rule is tested in tests/unit/lint.
load lib/common

setup() {
  cp -r "$SOURCE/tests/unit/lint/healthy" "$BATS_TEST_TMPDIR/site"
  cd "$BATS_TEST_TMPDIR/site" || return
  unset SLURM_CONF CONDOR_CONFIG PBS_CONF_FILE
}

# with_etc FOLDER COMMAND...: runs it with FOLDER as /etc, and with no power over files that it may not read.
with_etc() {
  # shellcheck disable=SC2016 # for the inner shell
  unshare -rm sh -c 'mount --bind "$1" /etc && shift && exec setpriv --bounding-set -all "$@"' sh "$@"
}

# slurmd reads its three files and prints its GPUs. It gets no cgroups, no sockets and no network.
slurmd_reads_them() {
  SLURM_CONF=$PWD/slurm.conf unshare -mn sh -c \
    'mount -t tmpfs none /sys/fs/cgroup && mount -t tmpfs none /run && exec slurmd -G -N n1'
}

@test "an administrator finds why every job can open every GPU, and applies the fix" {
  sed -i 's/^ConstrainDevices=yes/ConstrainDevices=no/' cgroup.conf
  run -1 gpufence lint .
  assert_output "cgroup.conf:2: error: ConstrainDevices is off: Slurm closes no devices, so a job can open every GPU [slurm-constrain-devices-off]
  fix: set ConstrainDevices=yes
checked 12 files: 1 error"
  echo "${lines[1]#*fix: set }" >>cgroup.conf
  run -0 gpufence lint .
  assert_output "checked 12 files: no problems"
}

@test "--json gives every finding with its place, and a note alone exits 0" {
  need jq
  sed -i s/oneapi/nvml/ gres.conf
  run -0 gpufence lint --json "$PWD"
  assert_equal "$(jq -c '[.schema, (.files | length), (.findings[] | keys, .id, .severity, .file, .line)]' <<<"$output")" \
    '[1,12,["file","fix","id","line","message","severity"],"slurm-graphics-open","note","'"$PWD"'/cgroup.conf",2]'
}

@test "a path with nothing to check exits 2 and says why" {
  run -2 gpufence lint absent
  assert_has "cannot read absent: No such file or directory"
  mkdir empty
  run -2 gpufence lint empty
  assert_has "empty has no file that lint knows"
}

@test "a file's control characters do not reach the terminal" {
  printf '\033[2Jjunk\n' >>gres.conf
  run -1 gpufence lint .
  assert_has "gres.conf:8: error: '\\x1b[2Jjunk' is not key=value [syntax]"
}

@test "with no path it reads the node's own files, and says what a user cannot read" {
  unshare -rm true 2>/dev/null || skip "needs user namespaces"
  mkdir -p etc/{slurm,condor,apptainer,singularity} pbs/mom_priv/hooks
  mv ./{slurm,nodes,gres,cgroup,plugstack}.conf etc/slurm
  mv pam.d nvidia-container-runtime etc
  mv apptainer.conf etc/apptainer
  mv singularity.conf etc/singularity
  mv pbs_cgroups.json pbs/mom_priv/hooks/pbs_cgroups.CF
  printf 'PBS_HOME=%s\n' /overridden "$PWD/pbs" >etc/pbs.conf
  # shellcheck disable=SC2016 # HTCondor's macro
  echo 'LOCAL_CONFIG_FILE = $(CONFIG_ROOT)/local' >etc/condor/condor_config
  printf '%s\n' 'BASE_CGROUP =' 'use feature : GPUs' >etc/condor/local
  # Without its capabilities, root may not be able to reach the build.
  cp "$BUILD/bin/gpufence" .
  run -1 with_etc etc ./gpufence lint
  assert_has "/etc/condor/local:1: error: BASE_CGROUP is empty"
  assert_has "checked 13 files: 1 error"

  chmod 0 pbs/mom_priv etc/slurm/gres.conf
  run with_etc etc ./gpufence lint
  chmod 700 pbs/mom_priv
  assert_has "/etc/slurm/gres.conf:0: error: cannot read /etc/slurm/gres.conf: Permission denied [unreadable]"
  assert_has "only root can read [not-checked]"
}

@test "the real slurmd refuses exactly the files that lint calls syntax errors" {
  need slurmd
  need_root
  local verdict file addition
  while IFS='|' read -r verdict file addition; do
    printf '%s\n' ClusterName=test SlurmctldHost=localhost "SlurmdSpoolDir=$PWD" "SlurmdLogFile=$PWD/log" GresTypes=gpu \
      AuthType=auth/none CredType=cred/none SelectType=select/cons_tres 'NodeName=n1 Gres=gpu:1' >slurm.conf
    echo 'Name=gpu File=/dev/null' >gres.conf
    echo CgroupPlugin=cgroup/v1 >cgroup.conf
    printf '%b\n' "$addition" >>"$file"
    echo "$verdict: $file with $addition"
    run slurmd_reads_them </dev/null
    if [ "$verdict" = good ]; then assert_has File=/dev/null; else assert_has fatal; fi
    run gpufence lint slurm.conf
    if [ "$verdict" = good ]; then assert_lacks '[syntax]'; else assert_has '[syntax]'; fi
  done <<'END'
good|slurm.conf|nodename = n2 \\ # why\r\n  Reason="a b" CPUs=2\r
good|slurm.conf|Prolog=""
good|slurm.conf|INCLUDE /dev/null # nothing
good|cgroup.conf|ConstrainCores = Down
bad|slurm.conf|TaskPlugin=task/cgroup PrologFlags=Contain
bad|slurm.conf|PrologFlags=
bad|slurm.conf|  Include /dev/null
bad|slurm.conf|NodeName=n2 \\# why\n  CPUs=2
bad|slurm.conf|Gres=gpu:1
bad|cgroup.conf|ConstrainCores=on
bad|gres.conf|Name=gpu NodeName=n2 File=/dev/zero
bad|gres.conf|AutoDetect=off Name=gpu File=/dev/zero
bad|gres.conf|Name=gpu File=/dev/zero, /dev/full
bad|gres.conf|Name=gpu File=/dev/tty[1-0]
bad|gres.conf|\xef\xbb\xbf# two files, joined
END
}

@test "each of the shared example sites gives exactly its expected findings" {
  need jq
  [ -d "$SHARED/lint-cases" ] || skip "no shared samples"
  local expect
  for expect in "$SHARED"/lint-cases/*/EXPECT; do
    cd "${expect%/*}"
    echo "$PWD"
    run gpufence lint --json .
    assert_equal "$(jq -r '.findings[] | select(.severity != "note") | "\(.id) \(.file):\(.line)"' <<<"$output" | sort)" \
      "$(tr -d '\r' <EXPECT | sed '/^clean$/d' | sort)"
    if grep -q '^clean' EXPECT; then assert_status 0; else assert_status 1; fi
    [[ $PWD != *curly* ]] || assert_has "has curly quotes"
  done
}
