// Proving the fences with this node's own libraries: for each fence and each GPU, a fenced child asks every
// library what it sees. No lease is taken, and no work is put on a GPU.
#pragma once

#include "selftest/libraries.h"

namespace gpufence::selftest {

template <typename T>
using PerLibrary = std::array<T, kLibraries.size()>;

enum class Mark { not_tested, not_promised, ok, failed };

struct Trial {
  std::string fence;
  bool by_kernel = false;
  std::vector<GpuRef> granted;
  PerLibrary<Mark> marks{};
  std::vector<std::string> faults;
  // For a library that also lists devices that it cannot use: its index for the first GPU given.
  PerLibrary<std::optional<int64_t>> live_index{};
};

struct Results {
  Node node;
  std::vector<GpuRef> gpus;  // those under test: the caller's job's, or else all that it can reach
  PerLibrary<Answer> unfenced;
  PerLibrary<std::string> untestable;  // why; empty for a library that is tested
  std::vector<Trial> trials;
  std::vector<std::string> absent_fences;  // each is "fence: why"
};

// Fails where there is no GPU to test.
Result<Results> run_trials();

enum class Conclusion { passed, failed, nothing_tested };
// Only a library inside a kernel fence can make it a pass.
Conclusion conclusion_of(const Results& results);

// For a terminal or a bug report. `heading` is its first line.
std::string report_text(const Results& results, const std::string& heading);

}  // namespace gpufence::selftest
