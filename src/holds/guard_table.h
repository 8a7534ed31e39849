// What the guard's map holds, as a function of the ledger. No I/O.
#pragma once

#include <map>

#include "formats/config.h"
#include "holds/observed.h"

namespace gpufence {

// A key of a longest-prefix map, so one key can stand for a range of uids, or for all who open a device.
// All but `bits` are big-endian.
struct GuardKey {
  enum Kind : uint32_t { user, subordinate, cgroup, process };
  static constexpr uint32_t kDeviceBits = 64, kAllBits = 160;

  uint32_t bits = 0;                            // how many of the following count
  uint32_t major_number = 0, minor_number = 0;  // 0:0 stands for every GPU
  uint32_t kind = 0;
  uint64_t who = 0;

  auto operator<=>(const GuardKey&) const = default;  // NOLINT(modernize-use-nullptr): no pointer
};

struct GuardTable {
  // 0 closes a device, and 1 opens it. For a subordinate uid, the value is its user.
  std::map<GuardKey, uint32_t> entries;
  std::vector<std::string> closed;  // the addresses of the GPUs and instances that some users cannot open
};

// Whether the settings ask for a guard.
inline bool wants_guard(const Config& config) {
  return config.mode == Mode::enforce && config.guard != Guard::off;
}

// Where the program cannot tell one process from another, a process's pass goes to its user.
GuardTable make_guard_table(const Node& node, const Config& config, const std::vector<Hold>& holds,
                            const Observed& observed, bool tells_processes);

}  // namespace gpufence
