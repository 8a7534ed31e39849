# shellcheck shell=bash
# NVIDIA's real libraries, which scripts/download-nvidia unpacks. Every simulated NVIDIA node has them, for daemons
# too; this is for the tests that cannot do without.
#
#   load lib/nvidia
#   setup() { need_nvidia; }
#
# On the node:
#   gpufence-cuda-probe    prints the UUIDs that libcuda lists, in order and on one line, or "error 100" for none
#   nvidia-smi             the real one
#   $NVIDIA/slurm          holds Slurm's gpu_nvml.so, for the end of PluginDir
#   $NVIDIA/include        holds nvml.h

export NVIDIA=${GPUFENCE_SIM_NVIDIA:-/var/cache/gpufence/nvidia}

need_nvidia() { [ -e "$NVIDIA/lib/libcuda.so.1" ] || skip "missing package: libcuda1, from scripts/download-nvidia"; }

# The release of the libraries, which is also that of the simulated driver.
nvidia_release() { readlink "$NVIDIA/lib/libcuda.so.1" | sed 's/^libcuda.so.//'; }

# gpu_uuids INDEX...: what gpufence-cuda-probe prints on nvidia8 when CUDA has those GPUs.
gpu_uuids() { for index; do gpu_uuid "$index"; done | paste -sd ' '; }
