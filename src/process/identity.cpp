#include "process/identity.h"

#include "process/exit_watch.h"
#include "process/proc_files.h"

namespace gpufence {

ProcessId identify_process(pid_t pid) {
  return {pid, proc_stat(pid).value_or(ProcStat{}).start_tick};
}

bool is_alive(const ProcessId& process) {
  const std::optional<ProcStat> stat = proc_stat(process.pid);
  if (stat && stat->start_tick != process.start_tick) return false;
  return (stat && stat->state != 'Z') || !has_ended(process.pid);
}

}  // namespace gpufence
