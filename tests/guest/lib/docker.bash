# shellcheck shell=bash
# The guest's own Docker, and an image called "small" whose `cards` prints the render nodes that open.
# shellcheck disable=SC2034 # for the tests
DOCKER=(/usr/bin/docker run --rm --network none)

# start_docker [KEYS OF daemon.json]: also leaves the image's files in $BATS_FILE_TMPDIR/root.tar.
start_docker() {
  local root=$BATS_FILE_TMPDIR/root applet
  mkdir -p /etc/docker
  echo "{\"iptables\": false, \"ip6tables\": false, \"bridge\": \"none\"${1:+, $1}}" >/etc/docker/daemon.json
  systemctl reset-failed
  systemctl restart docker 3>&-
  [ ! -e "$root.tar" ] || return 0
  mkdir -p "$root"/bin
  cp /usr/bin/busybox "$root/bin"
  for applet in sh sleep mknod mkdir; do ln -s busybox "$root/bin/$applet"; done
  # Makes the nodes that it lacks, as NVIDIA's libraries do.
  cat >"$root/bin/cards" <<'END'
#!/bin/sh
mkdir -p /dev/dri 2>/dev/null
for n in 128 129 130; do
  [ -e /dev/dri/renderD$n ] || mknod /dev/dri/renderD$n c 226 $n
  (: </dev/dri/renderD$n) && opened="$opened $n"
done 2>/dev/null
echo $opened
END
  chmod +x "$root/bin/cards"
  tar -C "$root" -cf "$root.tar" .
  /usr/bin/docker import "$root.tar" small
}

stop_docker() {
  systemctl stop docker.socket docker
  rm -f /etc/docker/daemon.json
}
