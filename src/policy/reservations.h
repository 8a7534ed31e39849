// The rules for booking GPUs. No I/O and no clock.
#pragma once

#include "base/result.h"
#include "holds/hold.h"

namespace gpufence {

inline constexpr int64_t kMostBookedS = int64_t{7} * 24 * 3600;

inline bool overlap(const Hold& a, const Hold& b) {
  return a.since < b.until && b.since < a.until;
}

// Whether `wanted` may join `booked`. The code is EBUSY for a clash, and EPERM for what only root may book.
Result<void> check_booking(const Hold& wanted, const std::vector<Hold>& booked, int64_t now,
                           std::optional<size_t> gpus_per_user);

}  // namespace gpufence
