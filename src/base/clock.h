#pragma once

#include <cstdint>
#include <ctime>

namespace gpufence {

// Milliseconds on a clock that never steps.
inline int64_t monotonic_ms() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace gpufence
