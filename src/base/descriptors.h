// Pipes, and the calling process's descriptors as a whole.
#pragma once

#include <fcntl.h>

#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

struct Pipe {
  Fd out, in;  // what is written to `in` comes `out`
};

// Where the caller had closed a standard descriptor, a new one takes its number, and would be written to or
// replaced. This moves it above them, to close on exec. On failure it is closed, and errno says why.
inline bool lift_above_standard(Fd& fd) {
  if (fd.get() <= STDERR_FILENO) fd.reset(fcntl(fd.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  return bool(fd);
}

// Both ends close on exec, and lie above the standard descriptors.
Result<Pipe> make_pipe();

// One of them was the listing's own, and is closed already.
Result<std::vector<int>> open_descriptors();
void close_descriptors(int first, int kept);

}  // namespace gpufence
