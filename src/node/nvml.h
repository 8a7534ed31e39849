// What only NVML knows. It wakes the GPUs and can hang with a sick driver, so it is loaded in a child
// process, with a time limit, and only when nothing cheaper has the answer.
#pragma once

#include <functional>

#include <sys/types.h>

#include "base/result.h"
#include "node/node.h"

namespace gpufence {

// Without persistence mode, initialising takes a few seconds for each GPU.
inline constexpr int kNvmlLimitMs = 30'000;

// Whether a reachable GPU or MIG instance still lacks its UUID.
bool lacks_uuids(const Node& node);
// Fills those in. The error says why NVML could not be asked.
Result<void> learn_uuids(Node& node, int limit_ms = kNvmlLimitMs);

// NVML wakes every GPU that it can open. This runs first in the child that loads it, to close the others.
using Confinement = std::function<void(const Node&, const std::vector<GpuRef>& gpus)>;

enum class MigMode { unknown, unsupported, off, on };
// One for each of `gpus`, which are whole.
Result<std::vector<MigMode>> ask_nvml_for_mig_modes(const Node& node, const std::vector<GpuRef>& gpus,
                                                    int limit_ms, const Confinement& confine);

struct NvmlProcess {
  pid_t pid = 0;        // as the machine's first PID namespace numbers it
  uint64_t memory = 0;  // 0 where the driver does not say
};

struct NvmlUsage {
  GpuRef gpu;  // a whole GPU, or where it is cut up also each instance
  std::optional<uint64_t> memory_used, memory_total;
  std::optional<unsigned> busy_percent;
  std::vector<NvmlProcess> compute_processes;
  std::vector<NvmlProcess> graphics_processes;  // display servers among them
  MigMode mig_mode = MigMode::unknown;
  std::optional<unsigned> celsius, watts;
  std::string uuid;
};
// For the reachable NVIDIA GPUs.
Result<std::vector<NvmlUsage>> ask_nvml_for_usage(const Node& node, int limit_ms);

}  // namespace gpufence
