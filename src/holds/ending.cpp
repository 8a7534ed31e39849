#include "holds/ending.h"

#include <grp.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/quote.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "process/exit_watch.h"
#include "process/marked.h"
#include "process/orphan.h"
#include "process/process.h"

#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438  // the same on every architecture
#endif

namespace gpufence {
namespace {

bool is_led_by_live_process(const Hold& hold) {
  return hold.leader.pid > 0 && is_alive(hold.leader) &&
         (hold.is_established() || is_owned_by(hold.leader.pid, hold.uid));
}

Result<std::vector<pid_t>> leaders_and_members(const std::vector<Hold>& holds) {
  std::vector<pid_t> pids;
  for (const Hold& hold : holds) {
    if (is_led_by_live_process(hold)) pids.push_back(hold.leader.pid);
  }
  for (const Hold& hold : holds) {
    for (const Cgroup& cgroup : {hold.cgroup, hold.containers}) {
      if (cgroup.path.empty() || !hold.is_established()) continue;
      const std::vector<pid_t> members = TRY(members_of(cgroup));
      pids.insert(pids.end(), members.begin(), members.end());
    }
  }
  return pids;
}

bool has_mark(pid_t pid, const std::multimap<uint64_t, uid_t>& marks) {
  const rlimit limit = marks.empty() ? rlimit{} : lock_limit_of(pid).value_or({});
  for (const uint64_t token : {limit.rlim_max, limit.rlim_cur}) {
    for (auto [mark, end] = marks.equal_range(token); mark != end; ++mark) {
      if (is_owned_by(pid, mark->second)) return true;
    }
  }
  return false;
}

// False where the time ran out.
Result<bool> await_end(const std::vector<Hold>& holds, int signal, int64_t limit_ms) {
  const int64_t deadline = monotonic_ms() + limit_ms;
  // A process that hands over to a child can slip between the steps of one look.
  for (int empty_looks = 0; empty_looks < 2;) {
    const std::vector<ProcessId> left =
        TRY(signal != 0 ? signal_processes(holds, signal) : processes_of(holds));
    empty_looks = left.empty() ? empty_looks + 1 : 0;
    for (const ProcessId& process : left) {
      ExitWatch watch;
      if (watch.add(process.pid) && !watch.wait(std::max<int64_t>(deadline - monotonic_ms(), 0)))
        return false;
    }
    if (!left.empty() && monotonic_ms() > deadline) return false;
  }
  return true;
}

// The process's own descriptor shares its position in a file, so its next line does not overwrite ours.
// Before Linux 5.6, and for a user under Yama, only the file can be had. It is not opened here.
Fd errors_of(pid_t pid) {
  const Fd process = open_process(pid);
  Fd errors(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), STDERR_FILENO, 0)));
  return errors ? std::move(errors) : open_file(text("/proc/{}/fd/2", pid), O_PATH).value_or({});
}

[[noreturn]] void write_as(const ProcStatus& owner, int errors, int done, const std::string& line) {
  for (const int fd : open_descriptors().value_or({})) {
    if (fd != errors && fd != done) close(fd);
  }
  const bool is_owner = geteuid() == owner.uid || (setgroups(owner.groups.size(), owner.groups.data()) == 0 &&
                                                   setgid(owner.gid) == 0 && setuid(owner.uid) == 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  signal(SIGALRM, SIG_DFL);
  alarm(5);
  if (is_owner && (fcntl(errors, F_GETFL) & O_PATH) != 0)
    errors = open(text("/proc/self/fd/{}", errors).c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
  // A program that draws on the terminal may have left the cursor anywhere.
  const bool is_terminal = is_owner && isatty(errors) != 0;
  _exit(is_owner && write_all(errors, is_terminal ? text("\r\n{}\r\n", line) : line + "\n") ? 0 : 1);
}

}  // namespace

int64_t seconds_of_warning(int64_t limit_seconds) {
  return std::clamp<int64_t>(limit_seconds / 10, 1, 600);
}

Result<std::vector<ProcessId>> processes_of(const std::vector<Hold>& holds) {
  std::multimap<uint64_t, uid_t> marks;
  for (const Hold& hold : holds) {
    if (hold.mark >= kFirstInnerMark && hold.mark < 2 * kFirstOuterMark) marks.emplace(hold.mark, hold.uid);
  }
  std::vector<pid_t> reached = TRY(leaders_and_members(holds));
  std::map<pid_t, ProcStat> unreached;
  std::multimap<pid_t, pid_t> children;
  const std::vector<pid_t> all = TRY(list_processes());
  for (const pid_t pid : all) {
    std::optional<ProcStat> stat = proc_stat(pid);
    if (!stat || (stat->state == 'Z' && has_ended(pid))) continue;
    if (has_mark(pid, marks)) reached.push_back(pid);
    children.emplace(stat->parent, pid);
    unreached.emplace(pid, std::move(*stat));
  }
  std::vector<ProcessId> found;
  for (size_t i = 0; i < reached.size(); ++i) {
    const auto process = unreached.extract(reached[i]);
    if (!process || process.key() == getpid()) continue;
    found.push_back({process.key(), process.mapped().start_tick});
    for (auto [child, end] = children.equal_range(process.key()); child != end; ++child)
      reached.push_back(child->second);
  }
  return found;
}

Result<std::vector<ProcessId>> signal_processes(const std::vector<Hold>& holds, int signal) {
  std::vector<ProcessId> processes = TRY(processes_of(holds));
  for (const ProcessId& process : processes) {
    if (is_alive(process) && sigqueue(process.pid, signal, {}) == 0 && signal != SIGKILL)
      kill(process.pid, SIGCONT);
  }
  return processes;
}

Result<void> end_processes(const std::vector<Hold>& holds, int64_t grace_ms) {
  TRY(signal_processes(holds, SIGTERM));
  if (TRY(await_end(holds, 0, grace_ms)) || TRY(await_end(holds, SIGKILL, kGraceMs))) return {};
  const std::vector<ProcessId> left = TRY(processes_of(holds));
  if (left.empty()) return {};
  const pid_t pid = left.front().pid;
  return fail("process {} ({}) has not ended", pid, process_name(pid))
      .hint(kill(pid, 0) != 0 ? "it runs as another user, so ask root to cancel the run"
                              : "it is stuck in the kernel, and will end when that lets go of it");
}

void tell_owner(const Hold& hold, std::string_view message) {
  constexpr int kPatienceMs = 50;
  const bool is_led = is_led_by_live_process(hold) && is_owned_by(hold.leader.pid, hold.uid);
  for (const ProcessId& process : is_led ? std::vector{hold.leader} : processes_of({hold}).value_or({})) {
    const Fd errors = errors_of(process.pid);
    const std::optional<ProcStatus> owner = proc_status(process.pid);
    // The folder is root's while a setuid program runs, whose descriptors are not its user's.
    struct stat folder {};
    if (stat(text("/proc/{}/fd", process.pid).c_str(), &folder) != 0 || folder.st_uid != hold.uid) continue;
    if (!errors || !owner || owner->uid != hold.uid || !is_alive(process)) continue;
    Result<Pipe> done = make_pipe();
    if (!done) return;
    // The writer is an orphan, so that nobody has to reap one that a full pipe or a hung disk keeps waiting.
    const std::string line = "gpufence: " + printable(message);
    if (!start_orphan([&] { write_as(*owner, errors.get(), done->in.get(), line); })) return;
    done->in.reset();
    pollfd closed{done->out.get(), POLLIN, 0};
    poll(&closed, 1, kPatienceMs);
    return;
  }
}

}  // namespace gpufence
