// The mark by which a lease knows its processes: its token, as their limit on file locks.
//
// Linux does not enforce that limit, every descendant inherits it whatever it does to its environment,
// descriptors or session, and anyone can read it. The hard limit, which a process cannot raise again, is the
// outermost lease's token. The soft limit is the innermost's.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <map>
#include <set>

#include "base/result.h"

namespace gpufence {

// Inner tokens lie below outer ones, as a soft limit must.
inline constexpr uint64_t kFirstInnerMark = uint64_t{1} << 60;
inline constexpr uint64_t kFirstOuterMark = 2 * kFirstInnerMark;
inline bool is_outer_mark(uint64_t limit) {
  return limit >= kFirstOuterMark && limit < 2 * kFirstOuterMark;
}

// Pid 0 is the caller.
Result<rlimit> lock_limit_of(pid_t pid);

// A live process for each of the tokens that has one. A process that hands over to a child, as a daemon does,
// is not missed between the two. `others` are not looked at.
Result<std::map<uint64_t, pid_t>> find_marked(const std::vector<uint64_t>& tokens,
                                              const std::set<pid_t>& others = {});

}  // namespace gpufence
