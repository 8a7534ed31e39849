#include "policy/limits.h"

#include "base/duration.h"
#include "base/size.h"
#include "holds/ending.h"

namespace gpufence {

LimitVerdict judge_run(const Hold& run, const RunFigures& figures, const Limits& limits, int64_t now,
                       Warnings& given) {
  LimitVerdict verdict;
  // A warning that comes late puts off the end, but for a time limit only by a second: others count on that.
  const auto apply = [&](int64_t end, int64_t notice, int64_t least_notice, int64_t& warned,
                         const std::string& limit, const std::string& why) {
    if (warned == 0 && now >= end - notice) {
      warned = now;
      verdict.warnings.push_back(
          text("this run will be ended in {}, {}", duration_text(std::max(end - now, least_notice)), why));
    }
    const int64_t due = warned == 0 ? end - notice : std::max(end, warned + least_notice);
    if (warned != 0 && now >= due) verdict.ended_by = limit;
    verdict.next_due = std::min(verdict.next_due, due);
  };

  if (run.until != 0) {
    const std::string limit = "its time limit of " + duration_text(run.until - run.since);
    apply(run.until, seconds_of_warning(run.until - run.since), 1, given.time, limit, "at " + limit);
  }
  if (limits.idle_s && figures.idle_since != 0) {
    const std::string limit = "the idle limit of " + duration_text(*limits.idle_s);
    const int64_t notice = seconds_of_warning(*limits.idle_s);
    apply(figures.idle_since + *limits.idle_s, notice, notice, given.idle, limit,
          text("at {}, unless it uses its GPUs", limit));
  } else {
    given.idle = 0;
  }
  if (run.memory != 0 && figures.memory > run.memory) {
    const std::string limit = "its memory share of " + size_text(run.memory);
    apply(now, kMemoryGraceS, kMemoryGraceS, given.memory, limit,
          text("if it stays over {}: it uses {}", limit, size_text(figures.memory)));
  } else {
    given.memory = 0;
  }
  return verdict;
}

}  // namespace gpufence
