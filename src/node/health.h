// GPUs that the driver still describes, but on which no program can compute.
#pragma once

#include "node/nvml.h"

namespace gpufence {

// Enough for NVML to wake a GPU, and little enough to bear where it hangs.
inline constexpr int kMigModeLimitMs = 3000;

struct GpuFault {
  HostIndex gpu;
  std::string cause;  // as in Gpu::problem
};

// Those of `gpus` that have fallen off the bus. Wakes none.
std::vector<GpuFault> find_lost_gpus(const Node& node, const std::vector<GpuRef>& gpus);

// Those of `gpus` that have MIG on and no instance. Only NVML knows that, so its answer is remembered for a
// while. A GPU counts as sound where NVML gives no answer within `limit_ms`.
std::vector<GpuFault> find_empty_mig_gpus(const Node& node, const std::vector<GpuRef>& gpus, int limit_ms,
                                          const Confinement& confine);
// The same from an answer that is at hand, which saves the next question.
std::vector<GpuFault> find_empty_mig_gpus(const Node& node, const std::vector<NvmlUsage>& usages);

// Those of which NVML said so to this user within the last minute. Asks nothing.
std::vector<GpuFault> recall_empty_mig_gpus(const Node& node);

// Sets each GPU's `problem`, unless it has one.
void mark_faults(Node& node, const std::vector<GpuFault>& faults);

}  // namespace gpufence
