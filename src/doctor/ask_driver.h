// Asking a process's own CUDA or HIP what it lists. A new copy of this program loads the library, as that
// user and with that process's variables. So the loader searches as it would for the process, and nothing of
// root's memory or descriptors reaches a user's library.
#pragma once

#include "doctor/facts.h"
#include "doctor/target.h"
#include "node/nvml.h"

namespace gpufence::doctor {

inline constexpr int kDriverLimitMs = kNvmlLimitMs;
// CUDA, NVML and HIP.
inline constexpr int kAllDriversLimitMs = 3 * kDriverLimitMs + 10'000;

// Fills in the answers, or says in Facts::unchecked why there is none. For a caller that stands where the
// process does, and has its owner's ids.
void ask_drivers(const Target& target, const std::vector<Runtime>& runtimes, Facts& facts);

// What that new copy prints: the library's answer, and for CUDA also what NVML adds to it.
Json driver_report(Runtime runtime);

}  // namespace gpufence::doctor
