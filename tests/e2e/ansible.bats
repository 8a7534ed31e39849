#!/usr/bin/env bats
# The Ansible role, run by the real ansible-playbook on the simulated node itself.
# shellcheck disable=SC2016,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/service

setup() {
  need ansible-playbook slurmd cc "$BUILD/lib/gpufence/spank_gpufence.so" "$BUILD/lib/gpufence/pam_gpufence.so"
  start_node
}
teardown() { stop_node; }

# play VARIABLES [OPTIONS]. In $LAB/bin, `as` is not the assembler.
play() {
  echo '[{hosts: all, gather_facts: false, roles: [gpufence]}]' >play.yml
  try env HOME="$LAB/home/root" LC_ALL=C.UTF-8 PATH="$PWD/opt/bin:$PWD/stand-ins:/usr/sbin:/usr/bin" \
    ANSIBLE_ROLES_PATH="$PWD/opt/share/gpufence/ansible" ANSIBLE_REMOTE_TEMP="$PWD/remote" ANSIBLE_PIPELINING=1 \
    ansible-playbook -i localhost, -c local -e "{ansible_python_interpreter: /usr/bin/python3, gpufence_restart: false, $1}" \
    "${@:2}" play.yml </dev/null
}

install_copy() {
  mkdir -p opt/{bin,lib,libexec,share} stand-ins /etc/{slurm,pam.d,condor/config.d,jupyterhub}
  cp "$BUILD/bin/gpufence" opt/bin
  for folder in lib libexec share; do cp -r "$BUILD/$folder/gpufence" "opt/$folder"; done
  cp -r "$BUILD/lib/systemd" opt/lib
  sed -Ei "s#^(Exec[A-Za-z]*=[^/]*)/.*/(bin|libexec)/#\1$PWD/opt/\2/#" opt/lib/systemd/system/*.service
  echo LOCAL_CONFIG_DIR = /etc/condor/config.d >/etc/condor/condor_config
}

settings() { grep -r '' /etc/{gpufence,slurm,pam.d/sshd,condor,jupyterhub}; }

two_runs() {
  local before wanted='gpufence_mode: report, gpufence_setups: [slurm, ssh, condor, jupyterhub, service]'
  install_copy
  rm opt/lib/gpufence/spank_gpufence.so
  # The node has no systemd.
  printf '#!/bin/sh\n[ "$1" != enable ] || setsid -f gpufence serve </dev/null >/dev/null 2>&1\n' |
    install /dev/stdin stand-ins/systemctl
  echo ClusterName=lab >/etc/slurm/slurm.conf
  echo 'required spank_pyxis.so' >/etc/slurm/plugstack.conf
  printf 'session optional %s\n' /gone/pam_gpufence.so pam_systemd.so >/etc/pam.d/sshd
  printf '%s\n' '[ssh]' 'exempt_group = "root"' >/etc/gpufence/config.toml
  echo 'c.JupyterHub.port = 8000' >/etc/jupyterhub/jupyterhub_config.py

  play "$wanted"
  assert_status 0
  try opt/bin/gpufence doctor --node --expect slurm,ssh,htcondor,jupyterhub,service
  assert_has "ok: mode report"
  assert_equal "$(grep -o 'spank_[a-z]*' /etc/slurm/plugstack.conf | paste -sd ' ')" "spank_gpufence spank_pyxis"
  assert_equal "$(grep -o 'pam_[a-z]*' /etc/pam.d/sshd | paste -sd ' ')" "pam_systemd pam_gpufence"
  grep -q exempt_group /etc/gpufence/config.toml

  before=$(settings)
  play "$wanted"
  assert_status 0
  assert_has " changed=0 "
  assert_equal "$(settings)" "$before"

  sed -i /gpufence/d /etc/pam.d/sshd
  before=$(settings)
  play 'gpufence_setups: [ssh]' --check
  assert_status 0
  assert_has " changed=1 "
  assert_equal "$(settings)" "$before"
}
@test "the role sets a node up and keeps its other settings, and a second run changes nothing" { run_story two_runs; }

refusals() {
  install_copy
  play 'gpufence_setups: [pbs]'
  assert_status 2
  assert_has "create hook gpufence"
  echo USER_JOB_WRAPPER = /opt/site/wrapper >>/etc/condor/condor_config
  play 'gpufence_setups: [condor]'
  assert_has "a wrapper of its own"
  [ ! -e /etc/condor/config.d/99-gpufence.conf ]
}
@test "the role stops at what must be done on a server, and at a site's own wrapper" { run_story refusals; }
