# shellcheck shell=bash
# Our .deb on the guest itself, and jobs that report their cards. Run packaging/build first;
# GPUFENCE_TEST_PACKAGES names another folder of packages.
# shellcheck disable=SC2016,SC2034 # quoted commands are for another shell; the variables are for the tests
PATH=/usr/sbin:/usr/bin
JOBS=/run/package-test
ALL="128 129 130"

# newest_package FOLDER
newest_package() { compgen -G "$1/gpufence_*.deb" | sort -V | tail -n 1; }

# Sets DEB, and adds user5 and user6.
begin_package_tests() {
  [ -n "${GPUFENCE_TEST_GUEST-}" ] || skip "runs in the guest: use scripts/test-guest"
  DEB=$(newest_package "${GPUFENCE_TEST_PACKAGES:-$SOURCE/build-packages/out}")
  [ -n "$DEB" ] || skip "there is no package: run packaging/build deb"
  export DEB FENCE=cgroup${GPUFENCE_TEST_GUEST#v}
  mkdir -m 777 "$JOBS"
  cat >"$JOBS/job" <<'END'
# Prints which render nodes it can open; with a name, does so each time that it is asked.
cards() {
  open=
  for n in 128 129 130; do ! true 2>/dev/null </dev/dri/renderD$n || open="$open $n"; done
  echo ${GPUFENCE_FENCE-} $open
}
[ $# = 1 ] || { cards; exit; }
while read -r _ <"$1.ask"; do cards >"$1.answer"; done
END
  add_user user5
  add_user user6
  # The image was built with this, which tells packages to leave services alone. A real node has none.
  mv /usr/sbin/policy-rc.d "$JOBS"
}

end_package_tests() {
  [ -d "$JOBS" ] || return 0
  systemctl stop 'story-*'
  dpkg --purge gpufence
  remove_user user5
  remove_user user6
  systemctl reset-failed
  mv "$JOBS/policy-rc.d" /usr/sbin
  rm -rf "$JOBS" /etc/gpufence /run/gpufence
}

# start_job NAME GPU OPTIONS_OF_SYSTEMD-RUN...
start_job() {
  make_pipes "$1"
  systemd-run --quiet --unit "story-$1" "${@:3}" gpufence run -G "$2" sh "$JOBS/job" "$JOBS/$1"
}
make_pipes() { mkfifo -m 666 "$JOBS/$1".{ask,answer}; }
look() { timeout "$AWAIT_SECONDS" sh -c 'for job; do echo >"$0/$job.ask"; cat "$0/$job.answer"; done' "$JOBS" "$@"; }

cards_of() { as "$1" sh "$JOBS/job"; }
has_cards() { [ "$(cards_of "$1")" = "$2" ] || { sleep 0.3 && false; }; }
service_pid() { systemctl show --value -p MainPID gpufence.service; }

configure() {
  mkdir -p /etc/gpufence
  printf '%s\n' "$@" >/etc/gpufence/config.toml
}
