#!/usr/bin/env bats
# Nodes that NVIDIA's setuid helper makes on first use, which it cannot do inside a fence that needs no root.
load lib/common
load lib/node
load lib/fences

teardown() { stop_node; }

# unmake NODE...: takes them away, for a stand-in nvidia-modprobe to bring back. It logs its calls in $TMPDIR/calls.
unmake() {
  mkdir -p /dev/unmade "$LAB/helper"
  chmod 777 /dev /dev/unmade
  [ ! -d /dev/nvidia-caps ] || chmod 777 /dev/nvidia-caps
  mv "$@" /dev/unmade
  install -m 666 /dev/null calls
  install /dev/stdin "$LAB/helper/nvidia-modprobe" <<END
#!/bin/sh
echo "\$*" >>$TMPDIR/calls
for word; do
  case \$word in
    -m) mv /dev/unmade/nvidia-modeset /dev ;;
    /proc/*) mv "/dev/unmade/nvidia-cap\$(sed -n 's/^DeviceFileMinor: //p' "\$word")" /dev/nvidia-caps ;;
  esac
done
END
  mount -t overlay overlay -o "lowerdir=$LAB/helper:/usr/bin" /usr/bin
}

modeset() {
  unmake /dev/nvidia-modeset
  fenced -G none true
  [ ! -e /dev/nvidia-modeset ]
  assert_equal "$(fenced -G 0 gpufence-probe /dev/nvidia-modeset)" nvidia-modeset
}
@test "namespace: nvidia-modeset is made before the fence" { under namespace modeset; }
@test "landlock: nvidia-modeset is made before the fence" { under landlock modeset; }

capabilities() {
  unmake /dev/nvidia-caps/nvidia-cap{66,67,75,76}
  assert_equal "$(fenced -G MIG-GPU-513536b6/8/0 gpufence-probe /dev/nvidia-caps/nvidia-cap{66,67,75,76})" \
    "nvidia-caps/nvidia-cap75 nvidia-caps/nvidia-cap76"
  assert_equal "$(unfenced gpufence-probe /dev/nvidia-caps/* | wc -w)" 14
}
@test "namespace: a MIG instance's nodes are made before the fence" { under namespace capabilities --node mig; }
@test "landlock: a MIG instance's nodes are made before the fence" { under landlock capabilities --node mig; }

no_module() {
  unmake /dev/nvidia-modeset
  rm /dev/unmade/nvidia-modeset
  fenced -G 0 true
  fenced -G 0 true
  # NVML calls the helper too, for other nodes.
  assert_equal "$(grep -x -- -m calls)" -m
}
@test "a node that cannot be made stops no launch, and is not asked for each time" { under namespace no_module; }
