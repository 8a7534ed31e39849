#!/usr/bin/env bats
# The real JupyterHub, its proxy and its notebook servers, on the loopback of a simulated node.
# shellcheck disable=SC2016,SC2154 # each story runs in a shell of its own, where `try` sets output
load lib/common
load lib/node
load lib/service

setup() {
  need jupyterhub jupyter-notebook configurable-http-proxy curl jq
  start_node
}
teardown() {
  [ -z "${NODE_ROOT-}" ] || tail -n 30 "$NODE_ROOT$LAB/tmp/hub.log" || true
  stop_node
}

# hub METHOD PATH
hub() { curl -sS --noproxy '*' -X "$1" -H 'Authorization: token a-test-token' "http://127.0.0.1:8081/hub/api/$2"; }
is_ready() { [ "$(hub GET "users/$1" | jq '.servers[""].ready')" = true ]; }

start_hub() {
  mkdir -p /etc/jupyterhub
  # Each server first notes what it can open.
  cat >/etc/jupyterhub/jupyterhub_config.py <<'END'
c.JupyterHub.ip = "127.0.0.1"
c.Authenticator.allowed_users = {"user1", "user2", "user3"}
c.JupyterHub.services = [{"name": "test", "api_token": "a-test-token", "admin": True}]
c.Spawner.cmd = ["sh", "-c", "gpufence-probe >opens; exec jupyterhub-singleuser"]
c.Spawner.pre_spawn_hook = lambda spawner: open("hook." + spawner.user.name, "w").close()
END
  gpufence setup jupyterhub | sed 's/gpus=1/gpus=4/' >>/etc/jupyterhub/jupyterhub_config.py
  gpufence setup jupyterhub --check
  # A Node.js that is not Debian's needs to be told where the proxy's modules are.
  NODE_PATH=/usr/share/nodejs PATH=/usr/local/bin:/usr/bin jupyterhub -f /etc/jupyterhub/jupyterhub_config.py </dev/null >hub.log 2>&1 &
  await grep -q 'JupyterHub is now running' hub.log
}

three_users() {
  "$1"
  start_hub
  hub POST users/user1/server
  await is_ready user1
  hub POST users/user2/server
  await is_ready user2
  assert_equal "$(cat "$LAB"/home/user[12]/opens | sort)" "$( (gpu_nodes 0 1 2 3 && gpu_nodes 4 5 6 7) | sort)"
  [ -e hook.user1 ]

  hub POST users/user3/server
  try hub GET users/user3/server/progress
  assert_has "Fewer than 4 GPUs are free"
  [ ! -e "$LAB/home/user3/opens" ]

  hub DELETE users/user1/server
  await as user3 gpufence run -g 4 --wait 0 true
  hub POST users/user3/server
  await is_ready user3
  assert_equal "$(<"$LAB/home/user3/opens")" "$(<"$LAB/home/user1/opens")"

  sed -i 's/^gpufence_hub\[/#&/' /etc/jupyterhub/jupyterhub_config.py
  try gpufence setup jupyterhub --check
  assert_status 1
}
@test "two servers have their own GPUs, and a third user is told that none is free until one stops" {
  run_story three_users start_service
}
@test "the same with no service" { run_story three_users true; }
