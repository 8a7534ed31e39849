// The mark by which a lease knows its processes: its token, as their limit on file locks.
//
// Linux does not enforce that limit, every descendant inherits it whatever it does to its environment,
// descriptors or session, and anyone can read it. The hard limit, which a process cannot raise again, is the
// outermost lease's token. The soft limit is the innermost's.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/result.h"

namespace gpufence {

struct Mark {
  uint64_t outermost, innermost;
};

// None for a process under no lease, or one that is gone or hidden. 0 is the caller.
std::optional<Mark> mark_of(pid_t pid);

// A new token that the calling process could be marked with.
Result<uint64_t> new_lease_token();
Result<void> mark_self(uint64_t token);

// A live process for each of the tokens that has one. A process that hands over to a child, as a daemon does,
// is not missed between the two.
Result<std::map<uint64_t, pid_t>> find_marked(const std::vector<uint64_t>& tokens);

}  // namespace gpufence
