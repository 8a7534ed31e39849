#include "process/exit_watch.h"

#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "base/subprocess.h"
#include "process/proc_files.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434  // the same on every architecture
#endif

namespace gpufence {

bool has_ended(pid_t pid) {
  if (pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH)) return true;
  return proc_status(pid).value_or(ProcStatus{}).has_exited;
}

Fd open_process(pid_t pid) {
  Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  pollfd ended{pidfd.get(), POLLIN, 0};
  if (!pidfd || poll(&ended, 1, 0) <= 0) return pidfd;
  errno = ESRCH;
  return {};
}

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
