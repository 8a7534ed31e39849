// Pipes, and the calling process's descriptors as a whole.
#pragma once

#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

struct Pipe {
  Fd out, in;  // what is written to `in` comes `out`
};

// Both ends close on exec, and lie above the standard descriptors, which a child may be about to replace.
Result<Pipe> make_pipe();

// One of them was the listing's own, and is closed already.
Result<std::vector<int>> open_descriptors();
void close_descriptors(int first, int kept);

}  // namespace gpufence
