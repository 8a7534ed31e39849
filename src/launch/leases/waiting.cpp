#include "launch/leases/waiting.h"

#include "base/duration.h"
#include "base/text.h"
#include "fence/question.h"
#include "launch/leases/holders_text.h"

namespace gpufence {
namespace {

std::string wanted(const Node& node, const Need& need) {
  return need.by_name ? text("GPU {}", describe_addresses(node, need.pools.front()))
                      : counted(need.count, "GPU");
}

}  // namespace

void tell_of_wait(const Node& node, const LeaseRequest& request, size_t place) {
  if (request.on_wait)
    request.on_wait(fail("waiting for {}, at place {} in the queue", wanted(node, request.need), place));
}

Error gave_up(const Node& node, const LeaseRequest& request, std::vector<std::string> holders, size_t ahead) {
  const int64_t waited_ms = request.wait_ms.value_or(0);
  Error error = waited_ms == 0 ? fail("cannot have {} now", wanted(node, request.need))
                               : fail("gave up waiting for {} after {}", wanted(node, request.need),
                                      duration_text((waited_ms + 999) / 1000));
  error.hints = std::move(holders);
  if (ahead > 0) error.hints.push_back(counted(ahead, "request") + " came first in the queue");
  return std::move(error).hint("give --wait more time, or leave it out").with_exit_status(kGpusAreBusy);
}

int nvml_patience_ms(const LeaseRequest& request) {
  constexpr int kLeastMs = 1000;
  return static_cast<int>(
      std::clamp<int64_t>(request.wait_ms.value_or(INT64_MAX), kLeastMs, kNvmlPatienceMs));
}

Unusable find_unusable(const Node& node, const Addresses& share, int nvml_limit_ms) {
  Unusable unusable;
  std::vector<GpuRef> present;
  for (const std::string& address : share) {
    if (const std::optional<GpuRef> ref = node.at_address(address)) {
      present.push_back(*ref);
    } else {
      unusable.gpus.push_back(address);
      unusable.cause = fail("the GPU at {} no longer exists", address);
    }
  }
  std::vector<GpuFault> faults = find_lost_gpus(node, present);
  if (faults.empty())
    faults = find_empty_mig_gpus(node, present, std::min(nvml_limit_ms, kMigModeLimitMs), close_other_gpus);
  for (const GpuFault& fault : faults) {
    for (std::string& part : node.addresses_of(node.smallest_parts({{fault.gpu}})))
      unusable.gpus.push_back(std::move(part));
    unusable.cause = fail("GPU {} cannot be used: {}", node.describe(GpuRef{fault.gpu}), fault.cause);
  }
  return unusable;
}

}  // namespace gpufence
