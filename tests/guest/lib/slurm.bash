# shellcheck shell=bash
# Slurm and sshd on the guest itself, under Debian's units, with the three cards as its GPUs.

# start_guest_slurm PROGRAM: with the plugin of that gpufence.
start_guest_slurm() {
  tar -cPf "$BATS_FILE_TMPDIR/before.tar" /etc/slurm /etc/pam.d/sshd /etc/hosts
  # getaddrinfo(AI_ADDRCONFIG) ignores 127.0.0.1 when it asks whether IPv4 is configured.
  ip addr replace 127.0.1.1/8 dev lo
  echo "127.0.1.1 $HOSTNAME" >>/etc/hosts
  printf '%s\n' ClusterName=guest "SlurmctldHost=$HOSTNAME" SlurmUser=slurm StateSaveLocation=/var/lib/slurm/slurmctld \
    SlurmdSpoolDir=/var/lib/slurm/slurmd MailProg=/bin/true MpiDefault=none ProctrackType=proctrack/cgroup \
    TaskPlugin=task/cgroup JobAcctGatherType=jobacct_gather/cgroup SelectType=select/cons_tres \
    SelectTypeParameters=CR_CPU SlurmdParameters=config_overrides PrologFlags=Contain MessageTimeout=60 GresTypes=gpu \
    "NodeName=$HOSTNAME CPUs=4 Gres=gpu:3" 'PartitionName=main Nodes=ALL Default=YES' >/etc/slurm/slurm.conf
  echo 'Name=gpu File=/dev/dri/renderD[128-130]' >/etc/slurm/gres.conf
  "$1" setup slurm >/etc/slurm/plugstack.conf
  chown -R munge: /etc/munge /var/{lib,log}/munge
  chown -R slurm: /var/lib/slurm
  systemctl start munge slurmctld slurmd ssh systemd-logind
  await is_idle
}
is_idle() { [ "$(sinfo -h -o %t)" = idle ]; }

stop_guest_slurm() {
  [ -e "$BATS_FILE_TMPDIR/before.tar" ] || return 0
  scancel --partition main
  await is_idle
  systemctl stop slurmd slurmctld munge ssh slurmstepd.scope
  systemctl reset-failed
  rm -rf /etc/slurm /run/gpufence/holds
  tar -xPf "$BATS_FILE_TMPDIR/before.tar"
}
