#include "process/exit_watch.h"

#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "base/subprocess.h"
#include "process/proc_files.h"

namespace gpufence {

bool ExitWatch::add(pid_t pid) {
  if (Fd pidfd = open_process(pid)) {
    pidfds_.push_back(std::move(pidfd));
    return true;
  }
  if (errno == ESRCH || has_ended(pid)) return false;
  polled_.push_back(pid);
  return true;
}

bool ExitWatch::wait(int64_t limit_ms) const {
  constexpr int64_t kLongestPauseMs = 250;
  std::vector<pollfd> watched;
  watched.reserve(pidfds_.size());
  for (const Fd& pidfd : pidfds_) watched.push_back({pidfd.get(), POLLIN, 0});
  const int64_t start = monotonic_ms();
  for (int64_t pause = 1;; pause = std::min(2 * pause, kLongestPauseMs)) {
    const int64_t left = limit_ms < 0 ? INT_MAX : limit_ms - (monotonic_ms() - start);
    if (left <= 0) return false;
    const int64_t timeout = std::min<int64_t>(left, polled_.empty() ? INT_MAX : pause);
    if (poll(watched.data(), watched.size(), static_cast<int>(timeout)) > 0) return true;
    if (std::any_of(polled_.begin(), polled_.end(), has_ended)) return true;
  }
}

}  // namespace gpufence
