// When a run is warned, and when it is ended. No I/O and no clock.
#pragma once

#include "formats/config.h"
#include "holds/hold.h"

namespace gpufence {

// A run that is over its share of memory is ended if it still is this much later.
inline constexpr int64_t kMemoryGraceS = 10;

struct RunFigures {
  int64_t idle_since = 0;  // 0 where it is busy, or utilisation cannot be read
  uint64_t memory = 0;     // on its fullest GPU
};

// When the owner was warned of each limit; 0 if not.
struct Warnings {
  int64_t time = 0, idle = 0, memory = 0;
};

struct LimitVerdict {
  std::vector<std::string> warnings;  // to give now
  std::string ended_by;               // if it is to be ended now
  int64_t next_due = INT64_MAX;       // when it must be judged again
};

// No run is ended before its owner has been warned, and has had the time that the warning named.
LimitVerdict judge_run(const Hold& run, const RunFigures& figures, const Limits& limits, int64_t now,
                       Warnings& given);

}  // namespace gpufence
