// Starting, watching and ending child processes, for the launcher and for a node's supervisor.
#pragma once

#include <poll.h>

#include <csignal>
#include <map>

#include "base/fd.h"
#include "ray/command_lines.h"

namespace gpufence::ray {

struct Spawn {
  Words command;
  std::vector<VariableChange> variables;
  int input = STDIN_FILENO;
  int output = STDOUT_FILENO;
  int errors = STDERR_FILENO;
  // Out of reach of the terminal's signals and of SIGUSR1 and SIGUSR2, which are all meant for the command.
  bool in_background = false;
  int signal_if_orphaned = 0;
};

struct Signal {
  int number = 0;
  bool from_terminal = false;  // so the whole foreground group has had it
};

// While one exists, the signals that would end this process are queued for wait() instead.
class Children {
 public:
  static Result<Children> watch();

  // A command that cannot be started says so on its `errors`, and exits 126 or 127.
  Result<pid_t> start(const Spawn& spawn);
  // Until a signal comes, a child ends, one of `others` is ready, or the time is up (-1: never).
  std::vector<Signal> wait(std::vector<pollfd>& others, int64_t limit_ms);
  // As a shell gives it; none while the child runs.
  std::optional<int> status_of(pid_t child) const;
  // Harmless for a child that has ended.
  void send(pid_t child, int signal) const;
  // Whether it ended within the limit. Signals that come meanwhile are dropped.
  bool await(pid_t child, int64_t limit_ms);
  // Kills every descendant, for a caller that is a subreaper, and gives up on one that is stuck in a driver.
  void kill_all(int64_t limit_ms);

 private:
  Children() = default;

  Fd signals_;
  sigset_t original_mask_{};
  std::map<pid_t, int> statuses_;
  bool has_children_ = true;
};

// Appends what `fd`, which is ready, has to give. False at its end.
bool read_more(int fd, std::string& content);

}  // namespace gpufence::ray
