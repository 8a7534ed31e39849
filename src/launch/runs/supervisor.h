// A detached run's one process. It waits for the GPUs as any launch does, and then stays as the command's
// parent to record how it ends. It is the user's own, with their environment, folder, limits and cgroup.
#pragma once

#include <functional>

#include "launch/runs/journal.h"

namespace gpufence {

class Supervisor {
 public:
  struct Submission {
    std::string name;
    std::vector<std::string> command;
    // The whole launch, which calls the members below. It returns only to fail, with the exit status.
    std::function<int(Supervisor&)> launch;
  };
  struct Answer {
    std::string id;  // empty where the launch failed before `detach`; no run is then recorded
    int exit_status = 0;
  };
  // Forks the supervisor, and returns once that has detached. The caller has one thread.
  static Result<Answer> submit(const Journal& journal, const Submission& submission);

  // The lease must take this mark, so that it has the run's id.
  uint64_t mark() const { return mark_; }

  // Leaves the submitter's terminal for the log, and lets the submitter go. A second call does nothing.
  void detach();

  // Returns only in a new child, which is to become the command. A lease's mark leads to what the command
  // leaves behind. Without a lease, the supervisor adopts those processes and stays for as long as they do.
  Result<void> fork_command(bool has_lease);

 private:
  Supervisor(uint64_t mark, std::vector<std::string> command, Journal::Files files, Fd submitter)
      : mark_(mark),
        command_(std::move(command)),
        files_(std::move(files)),
        submitter_(std::move(submitter)) {}

  static int live(const Journal& journal, const Submission& submission, uint64_t mark, Fd submitter);
  [[noreturn]] void watch_over(pid_t command, bool has_lease) const;
  void note(std::string_view line) const;

  uint64_t mark_;
  std::vector<std::string> command_;
  Journal::Files files_;
  Fd submitter_;  // a pipe, until `detach`
};

}  // namespace gpufence
