// What a waiter says and checks, in the service's queue and in the cooperative one alike.
#pragma once

#include "launch/leases/lease.h"

namespace gpufence {

inline constexpr int64_t kQuietWaitMs = 500;  // a shorter wait is not worth a message
// Enough for a restart or an upgrade. The service's waiters then go on in the cooperative queue.
inline constexpr int64_t kServiceMayBeAwayMs = 5000;

// Tells the request's `on_wait`, in one line.
void tell_of_wait(const Node& node, const LeaseRequest& request, size_t place);
// `holders` are lines from describe_holders.
Error gave_up(const Node& node, const LeaseRequest& request, std::vector<std::string> holders, size_t ahead);

// Whoever will not wait long for a GPU will not wait long for NVML either.
int nvml_patience_ms(const LeaseRequest& request);

struct Unusable {
  Addresses gpus;
  std::optional<Error> cause;  // of one of them
};
// A GPU that cannot work looks free, and would otherwise fail every waiter in turn. Only the share is
// examined, because the question may wake a GPU.
Unusable find_unusable(const Node& node, const Addresses& share, int nvml_limit_ms);

}  // namespace gpufence
