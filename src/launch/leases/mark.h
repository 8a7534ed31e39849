// Reading and setting the mark of a lease, which process/marked.h describes.
#pragma once

#include "process/marked.h"

namespace gpufence {

struct Mark {
  uint64_t outermost, innermost;
};

// None for a process under no lease, or one that is gone or hidden. 0 is the caller.
std::optional<Mark> mark_of(pid_t pid);

// A new token that the calling process could be marked with.
Result<uint64_t> new_lease_token();
Result<void> mark_self(uint64_t token);

}  // namespace gpufence
