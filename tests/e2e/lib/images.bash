# shellcheck shell=bash
# Tiny container images, and a working Apptainer on a simulated node (node.bash).
#
#   load lib/common
#   load lib/node
#   load lib/images
#   setup_file() { start_node && start_apptainer; }        # before start_slurm, if there is one
#   @test "..." { run on_node as user1 apptainer exec --nv "$IMAGES/cuda.sif" cuda-probe; }
#
#   $IMAGES/plain.sif, plain.tar   busybox, bash, this machine's glibc, gpufence-probe and cuda-probe
#   $IMAGES/cuda.sif, cuda.tar     the same with a 0-byte libcuda.so.1, as in an image made from one of NVIDIA's
#   $IMAGES/sandbox                cuda.sif unpacked, which needs no FUSE or loop device
#
# The .tar files are root file systems, for `podman import` and `docker import`.
# cuda-probe, on the node and in the images, loads the real libcuda.so.1 and names CUDA's devices in order, as on
# nvidia8 ("nvidia2 nvidia3"). Or it fails, with "...: file too short" or "error 100".
# The node's apptainer.conf binds $LAB and the conda prefix, so conda's Python runs in the images by its full path.

# shellcheck source=tests/e2e/lib/nvidia.bash
. "${BASH_SOURCE[0]%/*}/nvidia.bash"

IMAGES_LIB=$(cd "${BASH_SOURCE[0]%/*}/images" && pwd)

# Sets IMAGES. They are built once for each state of what goes into them. Without Apptainer there are only the .tar files.
build_images() {
  need_root
  need cc /bin/busybox
  need_nvidia
  local cache=${GPUFENCE_TEST_IMAGES:-/var/cache/gpufence/images} key draft
  key=$(cat "$IMAGES_LIB/build" "$SOURCE"/sim/{*probe.c,driver/*,nodes/nvidia8.json} /bin/busybox /bin/bash \
    <(command -v apptainer; nvidia_release) | cksum)
  export IMAGES=$cache/${key% *}
  [ ! -d "$IMAGES" ] || return 0
  mkdir -p "$cache"
  draft=$(mktemp -d "$cache/draft.XXXXXX")
  # Another run may have finished first.
  { "$IMAGES_LIB/build" "$draft" && mv -T "$draft" "$IMAGES" 2>/dev/null; } || rm -rf "$draft"
  [ -d "$IMAGES" ]
}

need_apptainer() { need apptainer fuse2fs && build_images; }
start_apptainer() { need_apptainer && on_node "$LAB/source/tests/e2e/lib/images/furnish"; }
