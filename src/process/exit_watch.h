// Sleeping until one of some processes ends. They need not be the caller's children.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/fd.h"
#include "process/identity.h"

namespace gpufence {

class ExitWatch {
 public:
  // False, and nothing is added, where the process has already ended.
  bool add(pid_t pid);
  // True when a watched process has ended, false after `limit_ms`. A negative limit is none.
  bool wait(int64_t limit_ms) const;

 private:
  std::vector<Fd> pidfds_;
  std::vector<pid_t> polled_;  // before Linux 5.3 there is no pidfd, and they are looked at in turn
};

}  // namespace gpufence
