#include "ray/children.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "process/process.h"

namespace gpufence::ray {
namespace {

constexpr int kFailedToStart = 125;

// Otherwise a pipe could be given one of their numbers.
void fill_standard_descriptors() {
  Fd null(open("/dev/null", O_RDWR));
  while (null && null.get() <= STDERR_FILENO) {
    null.release();
    null = Fd(open("/dev/null", O_RDWR));
  }
}

Error become(const Spawn& spawn, pid_t parent, const sigset_t& mask) {
  if (dup2(spawn.input, STDIN_FILENO) < 0 || dup2(spawn.output, STDOUT_FILENO) < 0 ||
      dup2(spawn.errors, STDERR_FILENO) < 0) {
    return fail_errno("cannot connect {}", spawn.command.front());
  }
  if (spawn.in_background) {
    setsid();
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
  }
  prctl(PR_SET_PDEATHSIG, spawn.signal_if_orphaned);
  if (getppid() != parent) _exit(kFailedToStart);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  if (Result<void> changed = change_environment(spawn.variables); !changed) return changed.take_error();
  return execute(spawn.command);
}

bool is_child(pid_t pid) {
  siginfo_t unused{};
  return waitid(P_PID, pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

Result<Children> Children::watch() {
  fill_standard_descriptors();
  signal(SIGCHLD, SIG_DFL);
  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : {SIGCHLD, SIGPIPE, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    struct sigaction action {};
    // What is ignored, as under nohup, stays so.
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&watched, number);
  }
  Children children;
  children.signals_.reset(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!children.signals_) return fail_errno("cannot watch for signals");
  sigprocmask(SIG_BLOCK, &watched, &children.original_mask_);
  return children;
}

Result<pid_t> Children::start(const Spawn& spawn) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start {}", spawn.command.front());
  if (child > 0) {
    statuses_.erase(child);
    return child;
  }
  const Error error = become(spawn, parent, original_mask_);
  static_cast<void>(write_all(STDERR_FILENO, text("gpufence: {}\n", error.describe())));
  _exit(error.exit_status != 0 ? error.exit_status : kFailedToStart);
}

std::vector<Signal> Children::wait(std::vector<pollfd>& others, int64_t limit_ms) {
  others.push_back({signals_.get(), POLLIN, 0});
  poll(others.data(), others.size(), static_cast<int>(limit_ms));
  others.pop_back();

  std::vector<Signal> signals;
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
    const int number = static_cast<int>(info.ssi_signo);
    const bool is_key = info.ssi_code == SI_KERNEL && number != SIGHUP;
    if (number != SIGCHLD && number != SIGPIPE) signals.push_back({number, is_key});
  }
  int status = 0;
  pid_t child = 0;
  while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
    statuses_[child] = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  has_children_ = child == 0;
  return signals;
}

std::optional<int> Children::status_of(pid_t child) const {
  const auto found = statuses_.find(child);
  return found == statuses_.end() ? std::nullopt : std::optional(found->second);
}

void Children::send(pid_t child, int signal) const {
  if (child > 0 && !status_of(child)) kill(child, signal);
}

bool Children::await(pid_t child, int64_t limit_ms) {
  const int64_t deadline = monotonic_ms() + limit_ms;
  std::vector<pollfd> none;
  for (int64_t left = limit_ms; left > 0 && !status_of(child); left = deadline - monotonic_ms())
    wait(none, left);
  return status_of(child).has_value();
}

// Only children are ever signalled: until it is reaped, a child's id cannot come to mean another process.
// Their own children become ours as they die.
void Children::kill_all(int64_t limit_ms) {
  const int64_t deadline = monotonic_ms() + limit_ms;
  std::vector<pollfd> none;
  for (wait(none, 0); has_children_ && monotonic_ms() < deadline; wait(none, 100)) {
    for (const pid_t pid : list_processes().value_or({})) {
      if (is_child(pid)) kill(pid, SIGKILL);
    }
  }
}

bool read_more(int fd, std::string& content) {
  std::array<char, 4096> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
  if (count > 0) content.append(buffer.data(), count);
  return count > 0;
}

}  // namespace gpufence::ray
