// Who is at the other end of a connection, in a way that a reused process id cannot fool.
#pragma once

#include <sys/types.h>

#include "fence/service_protocol.h"
#include "process/cgroups.h"
#include "process/identity.h"
#include "process/proc_files.h"

namespace gpufence {

// /proc/PID is opened first, and only then is the challenge sent. The request repeats the challenge and the
// kernel stamps it with the sender's pid, so the sender had that pid after the folder was opened. While the
// folder can still be read, its process has had the pid all along, and is the sender.
class Caller {
 public:
  // Never waits.
  static Result<Caller> greet(Fd connection);

  int connection() const { return connection_.get(); }
  Fd take_connection() { return std::move(connection_); }
  const ProcessId& process() const { return process_; }
  uid_t uid() const { return uid_; }

  // Never waits. Refuses a packet that is too large, or that another process sent.
  Result<Json> read_request() const;

  // These fail once the caller has gone.
  Result<CgroupPaths> cgroups() const;
  Result<ProcStatus> status() const;
  Result<void> require_one_thread() const;

 private:
  Fd connection_;
  Fd proc_;
  ProcessId process_;
  uid_t uid_ = 0;
  std::string challenge_;
};

// A process is moved between cgroups by its number, and the kernel may wait milliseconds before it looks that
// up. A stopped tracee can neither exit and be reaped nor move itself, so the number stays its own. Nothing
// of the caller is read or written. Where the system forbids ptrace even to root, this does nothing.
class PinnedCaller {
 public:
  static Result<PinnedCaller> pin(const Caller& caller);
  PinnedCaller(PinnedCaller&& other) noexcept;
  ~PinnedCaller();

 private:
  explicit PinnedCaller(pid_t pid) : pid_(pid) {}

  pid_t pid_;
  long pending_signal_ = 0;
};

}  // namespace gpufence
