// Which processes really use which GPUs. Having one open is not using it: display servers and monitors
// hold them all open, and CUDA and ROCm open every GPU that they can reach.
#pragma once

#include <sys/types.h>

#include <map>

#include "base/result.h"
#include "node/health.h"

namespace gpufence {

inline constexpr int kNvmlPatienceMs = 10'000;

struct GpuUser {
  GpuRef gpu;  // an instance, where the GPU is cut up
  pid_t pid;
  bool computes;        // as opposed to only drawing
  uint64_t memory = 0;  // 0 where the driver does not say

  bool operator==(const GpuUser&) const = default;
};

struct GpuLoad {
  GpuRef gpu;
  std::optional<uint64_t> memory_used, memory_total;
  std::optional<unsigned> busy_percent, celsius, watts;
};

struct Activity {
  std::vector<GpuUser> users;
  std::vector<GpuLoad> loads;
  std::vector<HostIndex> partly_seen;  // GPUs on which other users' processes would go unnoticed
  std::vector<GpuFault> faults;
  std::optional<Error> nvml_failure;
  std::map<std::string, std::string> uuids;  // by address, as NVML gave them
};

// Asks the drivers where they tell, and otherwise looks at the descriptors of every process. With a
// limit of 0, NVML is not asked.
Activity read_activity(const Node& node, int nvml_limit_ms = kNvmlPatienceMs);

// False where the driver shows, at no cost, that there is no CUDA process.
bool may_run_cuda();

// Gives the node those of Activity::uuids that it lacks.
void use_uuids(Node& node, const std::map<std::string, std::string>& uuids);

// As read_activity, with only those users who compute on some of `gpus`. Wakes no GPU where the driver shows
// that there are none. With a limit of 0, NVML is not asked.
Activity find_computing(const Node& node, const std::vector<GpuRef>& gpus, int nvml_limit_ms);

}  // namespace gpufence
