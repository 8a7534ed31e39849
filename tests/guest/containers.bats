#!/usr/bin/env bats
# The real Docker and Podman, with cgroups of their own, on the guest's three cards.
# shellcheck disable=SC2016 # single quotes are for the shell in the container
load ../e2e/lib/common
load lib/docker

setup_file() {
  [ -n "${GPUFENCE_TEST_GUEST-}" ] || skip "runs in the guest: use scripts/test-guest"
  mkdir -p /etc/cdi
  install -D /usr/bin/tini-static /usr/libexec/podman/catatonit # the guest has no init for Podman but this one
  start_docker '"features": {"cdi": true}'
  podman import --quiet "$BATS_FILE_TMPDIR/root.tar" small
}

teardown_file() { [ -z "${GPUFENCE_TEST_GUEST-}" ] || stop_docker; }

PODMAN=(podman run --rm --network none)

# in_job COMMAND...: in a job that has the second card. As under Slurm, whatever is left in the job's cgroup
# when the command ends is killed outright.
in_job() {
  systemd-run --quiet --wait --pipe --collect --property KillSignal=SIGKILL --setenv PATH \
    --setenv _CONDOR_AssignedGPUs=/dev/dri/renderD129 "$@"
}
has_gone() { sleep 0.5 && ! pgrep -f "^sleep $1" >/dev/null; }
is_free() { sleep 0.5 && gpufence run -G 1 --wait 0 true 2>/dev/null; }

@test "Docker: a container escapes the fence, and gets exactly the job's GPU from gpufence container" {
  run in_job gpufence run "${DOCKER[@]}" --device /dev/dri small cards
  assert_output "128 129 130"
  run in_job gpufence container "${DOCKER[@]}" --gpus all small sh -c 'cards; exit 42'
  assert_output 129
  assert_status 42
  run in_job gpufence container "${DOCKER[@]}" --device-cgroup-rule 'c 226:* rwm' small cards
  assert_status 125
  assert_has "would let the container open other GPUs"
}

@test "Docker: CDI is used where the daemon has it" {
  echo '{"cdiVersion": "0.5.0", "kind": "example.com/gpu", "devices": [{"name": "b", "containerEdits":
    {"env": ["BY=cdi"], "deviceNodes": [{"path": "/dev/dri/renderD130"}]}}]}' >/etc/cdi/example.json
  run gpufence container -G 2 "${DOCKER[@]}" small sh -c 'echo $(cards) $BY'
  assert_output "130 cdi"
}

@test "Docker: a detached container keeps its lease until it stops" {
  gpufence container -G 1 "${DOCKER[@]}" --detach --name leased small sleep 601 3>&-
  run gpufence run -G 1 --wait 0 true
  assert_status 75
  gpufence doctor --pid "$(pgrep -f '^sleep 601')"
  /usr/bin/docker kill leased
  await is_free
}

@test "Docker: a detached container ends with a job that is killed outright" {
  in_job "${DOCKER[@]}" --detach --name stray small sleep 602
  in_job sh -c '"$@" && pgrep -f "^sleep 603"' sh gpufence container "${DOCKER[@]}" --detach small sleep 603
  await has_gone 603
  /usr/bin/docker kill stray # which fails unless it still runs
}

@test "Docker: where that cannot be made sure there is a warning, and SIGTERM still stops the container" {
  run in_job sh -c '"$@" && watcher=$(pgrep --newest -x gpufence-watch) && kill $watcher && tail --pid $watcher -f /dev/null' \
    sh gpufence container "${DOCKER[@]}" --detach --init=false --stop-timeout 0 small sleep 604
  assert_status 0
  assert_has "the container will outlive"
  has_gone 604
}

@test "Podman: a container escapes the fence, and stays in it under gpufence container" {
  run in_job gpufence run "${PODMAN[@]}" --privileged small cards
  assert_output "128 129 130"
  run in_job gpufence container "${PODMAN[@]}" --privileged small cards
  assert_output 129
}

@test "Podman: with a cgroup of its own, a container has the job's GPU and ends with the job" {
  run in_job gpufence container "${PODMAN[@]}" --pids-limit 100 small cards
  assert_output 129
  in_job sh -c '"$@" && pgrep -f "^sleep 605"' sh gpufence container "${PODMAN[@]}" --pids-limit 100 --detach small sleep 605
  await has_gone 605
}
