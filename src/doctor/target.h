// Standing where another process stands, so that the kernel answers as it would to that process.
// All of this changes the caller for good, so it is for a child that then exits.
#pragma once

#include "doctor/root.h"
#include "process/proc_files.h"
#include "process/process.h"

namespace gpufence::doctor {

class Target {
 public:
  // Needs the right to read its environment: the same user, or root.
  static Result<Target> open(pid_t pid);

  const Process& process() const { return process_; }
  const Root& root() const { return root_; }
  // False where it has put a title over its variables, as Ray's workers and sshd do.
  bool shows_variables() const { return shows_variables_; }
  // Of the process that started it; none where those do not show either.
  const std::optional<Environment>& parent_variables() const { return parent_variables_; }

  // Moves the caller into the cgroups that decide which devices the process can open. No other way gives a
  // cgroup v2 program's verdict, or a denial of cgroup v1. Fails for most users unless it is there already.
  Result<void> join_cgroups() const;
  // Root takes the owner's ids and gives up its own terminal and variables. Does nothing for other callers.
  Result<void> become_owner() const;
  // As become_owner, but to nobody, where the process is root only inside a container. Its variables may be
  // a user's, and name files outside.
  Result<void> distrust_container_root() const;
  // Takes the process's root and working folder. Another root needs a user namespace, and the same process
  // ids.
  Result<void> enter_root() const;

 private:
  Target(Process process, Fd root, std::string working_folder, ProcStatus status);

  Process process_;
  Fd root_folder_;
  Root root_;
  ProcStatus status_;
  bool shows_variables_ = true;
  bool shares_root_ = true, shares_pids_ = true;
  std::optional<Environment> parent_variables_;
};

}  // namespace gpufence::doctor
