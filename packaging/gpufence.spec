# Packs a tree that packaging/build has staged; it fills in the @NAMES@ too.
# Paths are spelt out, because the macros are those of whichever distribution runs rpmbuild.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%define _build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm
%global _binary_payload w9.gzdio
%global _binary_filedigest_algorithm 8
%global _buildhost localhost
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1
# The plugins are private, and must satisfy no other package's needs.
%global __provides_exclude_from ^/usr/lib/gpufence/
%global __requires_exclude_from ^/usr/share/

Name: gpufence
Version: @VERSION@
Release: @REVISION@
Summary: Give each job on a shared node exactly its GPUs
License: Apache-2.0 AND MIT AND LGPL-2.1-or-later AND GPL-3.0-or-later WITH GCC-exception-3.1

%description
gpufence has the kernel close every GPU that a job was not given, under
Slurm, HTCondor, PBS or no scheduler, for ssh logins and containers too.
When a job sees the wrong GPUs, one command says why.

Installing it enforces nothing: "gpufence setup" prints the lines that turn
it on.

%package slurm
Release: @REVISION@.slurm@SLURM@
Summary: The gpufence plugin for Slurm @SLURM@
Requires: gpufence = @VERSION@-@REVISION@
Conflicts: slurm < @SLURM@, slurm >= @SLURM_AFTER@

%description slurm
With this SPANK plugin, every task can open only the GPUs of its step. Slurm
loads only a plugin that was built for its own release.

%install
cp -a '%{staged}/.' '%{buildroot}'
# rpm reads the dependencies of executable files only.
find '%{buildroot}' -path '*/lib/gpufence/*' -type f -exec chmod 755 {} +

# The same steps as in debian/gpufence.postinst, which gives the reasons.
%post
if [ "$1" != 1 ] && [ -d /run/systemd/system ]; then
  action=try-restart
  if systemctl --quiet is-enabled gpufence.socket; then
    systemctl --quiet --no-reload enable gpufence.service || :
    action=restart
  fi
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then systemctl daemon-reload || :; fi
  systemctl $action gpufence.service >/dev/null 2>&1 || :
fi

%preun
if [ "$1" = 0 ]; then
  if [ -d /run/systemd/system ]; then
    systemctl --no-reload disable --now gpufence.socket gpufence.service >/dev/null 2>&1 || :
  fi
  if [ -e /run/gpufence/guard.json ]; then /usr/bin/gpufence serve --lift-guard; fi
fi

%files
%license /usr/share/licenses/gpufence
%doc /usr/share/doc/gpufence
%doc /usr/share/man/man*/*
/usr/bin/*
/usr/lib/gpufence
%exclude /usr/lib/gpufence/spank_gpufence.so
/usr/lib/systemd/system/*
/usr/libexec/gpufence
/usr/share/gpufence
/usr/share/bash-completion
/usr/share/fish
/usr/share/zsh

%files slurm
/usr/lib/gpufence/spank_gpufence.so
