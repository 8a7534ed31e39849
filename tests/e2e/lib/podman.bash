# shellcheck shell=bash
# A private Podman on a simulated node, and a CDI specification for it. Load after lib/images.
#
#   setup_file() { start_node && start_podman root user1; }      # those users then have the image "cuda"

export PODMAN_IGNORE_CGROUPSV1_WARNING=1

need_podman() { need podman crun newuidmap && build_images; }
start_podman() { need_podman && on_node furnish_podman "$@"; }

furnish_podman() {
  "$SOURCE/tests/e2e/lib/images/furnish"
  mkdir -p /etc/containers "$LAB"/var-lib/{upper,work}
  mount -t overlay -o "lowerdir=/var/lib,upperdir=$LAB/var-lib/upper,workdir=$LAB/var-lib/work" overlay /var/lib
  mount --make-rshared /
  # The node's cgroups have no controllers, and its root may not raise a limit.
  cat >/etc/containers/containers.conf <<END
[containers]
netns = "none"
default_ulimits = []
default_sysctls = []
pids_limit = 0
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "crun"
END
  printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$LAB"/podman{,-run} >/etc/containers/storage.conf
  printf 'user%s:%s00000:65536\n' 1 2 2 3 | tee /etc/subuid >/etc/subgid
  local user
  for user; do as "$user" podman import --quiet "$IMAGES/cuda.tar" cuda >/dev/null; done
}

# write_cdi: what `nvidia-ctk cdi generate` would write for nvidia8, with libcuda as its one library.
write_cdi() {
  local index name path
  mkdir -p /etc/cdi
  {
    printf -- '---\ncdiVersion: 0.5.0\ncontainerEdits:\n  deviceNodes:\n'
    printf '  - path: /dev/%s\n' nvidia-uvm nvidiactl
    printf '  env:\n  - NVIDIA_VISIBLE_DEVICES=void\n  mounts:\n  - containerPath: %s\n' \
      "$(cd "$IMAGES/root" && find . -name libcuda.so.1 -printf '/%P')"
    printf '    hostPath: /run/gpufence-sim/lib/libcuda.so.1\n    options:\n    - ro\n    - bind\ndevices:\n'
    for index in {0..7} "0 1 2 3 4 5 6 7"; do
      for name in $([ ${#index} = 1 ] && echo "$index" && gpu_uuid "$index" || echo all); do
        printf -- '- containerEdits:\n    deviceNodes:\n'
        # shellcheck disable=SC2086 # several indices
        for path in $(gpu_nodes $index); do [ "$path" = dri/card0 ] || echo "    - path: /dev/$path"; done
        printf '  name: "%s"\n' "$name"
      done
    done
    echo 'kind: nvidia.com/gpu'
  } >/etc/cdi/nvidia.yaml
}
