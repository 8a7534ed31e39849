#include "process/identity.h"

#include <poll.h>
#include <sys/syscall.h>

#include <csignal>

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

ProcessId identify_process(pid_t pid) {
  return {pid, proc_stat(pid).value_or(ProcStat{}).start_tick};
}

bool is_alive(const ProcessId& process) {
  const std::optional<ProcStat> stat = proc_stat(process.pid);
  if (stat && stat->start_tick != process.start_tick) return false;
  return (stat && stat->state != 'Z') || !has_ended(process.pid);
}

}  // namespace gpufence
