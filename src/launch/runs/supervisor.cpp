#include "launch/runs/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/quote.h"
#include "base/text.h"
#include "launch/leases/mark.h"
#include "launch/leases/records.h"
#include "launch/leases/tickets.h"
#include "process/environment.h"
#include "process/orphan.h"

namespace gpufence {
namespace {

constexpr int kCouldNotRecord = 125;

// For the handler, which a forked helper inherits too.
pid_t waiting_supervisor = 0;
int waiting_record = -1;

void end_while_waiting(int signal) {
  if (getpid() == waiting_supervisor) {
    [[maybe_unused]] const ssize_t written = write(waiting_record, kEndedLine.data(), kEndedLine.size());
  }
  _exit(128 + signal);
}

sigset_t watched_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2})
    sigaddset(&set, signal);
  return set;
}

int as_exit_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::string hash_of_variables() {
  std::vector<std::string> entries = Environment::current().entries();
  std::erase_if(entries, [](const std::string& entry) { return entry.starts_with("OLDPWD="); });
  std::sort(entries.begin(), entries.end());
  return text("{:016x}", stable_hash(join(entries, "\n")));
}

void say(const Error& news) {
  static_cast<void>(write_all(STDERR_FILENO, text("gpufence: {}\n", news.describe())));
}

}  // namespace

Result<Supervisor::Answer> Supervisor::submit(const Journal& journal, const Submission& submission) {
  uint64_t mark = TRY(new_lease_token());
  while (exists(journal.log_path(lease_id(mark)))) mark = TRY(new_lease_token());
  Pipe pipe = TRY(make_pipe());
  signal(SIGCHLD, SIG_DFL);
  const pid_t supervisor = fork();
  if (supervisor < 0) return fail_errno("cannot start the run's process");
  if (supervisor == 0) {
    pipe.out.reset();
    _exit(live(journal, submission, mark, std::move(pipe.in)));
  }
  pipe.in.reset();
  char sign = 0;
  if (TEMP_FAILURE_RETRY(read(pipe.out.get(), &sign, 1)) == 1) return Answer{lease_id(mark)};
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(supervisor, &status, 0));
  return Answer{"", as_exit_status(status)};
}

int Supervisor::live(const Journal& journal, const Submission& submission, uint64_t mark, Fd submitter) {
  // ssh, for one, does not return while a descriptor of its session is open.
  close_descriptors(STDERR_FILENO + 1, submitter.get());
  const RunRecord record{.id = lease_id(mark),
                         .name = submission.name,
                         .command = shell_line(submission.command),
                         .folder = read_link("/proc/self/cwd").value_or(""),
                         .variables = hash_of_variables(),
                         .supervisor = getpid(),
                         .submitted_ms = epoch_ms()};
  prctl(PR_SET_NAME, supervisor_name(record.id).c_str());
  Result<Journal::Files> files = journal.add(record);
  if (!files) {
    say(files.take_error().hint(
        "a detached run keeps its log there; XDG_STATE_HOME can name another folder"));
    return kCouldNotRecord;
  }
  waiting_supervisor = record.supervisor;
  waiting_record = files->record.get();
  signal(SIGTERM, end_while_waiting);

  Supervisor supervisor(mark, submission.command, files.take(), std::move(submitter));
  const int status = submission.launch(supervisor);
  if (supervisor.submitter_) {
    journal.remove(record.id);
  } else if (getpid() == record.supervisor) {
    supervisor.note(exit_line(status));
  }
  return status;
}

void Supervisor::detach() {
  if (!submitter_) return;
  setsid();
  signal(SIGHUP, SIG_IGN);  // as nohup does, and for the command too
  dup2(files_.log.get(), STDOUT_FILENO);
  dup2(files_.log.get(), STDERR_FILENO);
  files_.log.reset();
  if (const int nothing = open("/dev/null", O_RDONLY); nothing > STDIN_FILENO) {
    dup2(nothing, STDIN_FILENO);
    close(nothing);
  }
  // If the submitter has been killed, nobody has the id, and SIGPIPE rightly ends the run.
  static_cast<void>(write_all(submitter_.get(), "d"));
  submitter_.reset();
}

Result<void> Supervisor::fork_command(bool has_lease) {
  detach();
  if (!has_lease) prctl(PR_SET_CHILD_SUBREAPER, 1);
  const sigset_t watched = watched_signals();
  sigset_t before;
  sigprocmask(SIG_BLOCK, &watched, &before);
  const pid_t command = fork();
  if (command < 0) return fail_errno("cannot start the command");
  // In a group of its own, a script's `kill 0` is not taken for a cancellation.
  setpgid(command, command);
  if (command > 0) watch_over(command, has_lease);
  // A shell ignores the first two for what it starts in the background, and a detached run has no keyboard.
  for (const int number : {SIGINT, SIGQUIT, SIGTERM}) signal(number, SIG_DFL);
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return {};
}

void Supervisor::watch_over(pid_t command, bool has_lease) const {
  note(kStartedLine);
  // `status` shows the arguments of a lease's first process.
  set_title(join(command_, std::string(1, '\0')));
  const sigset_t watched = watched_signals();
  for (bool is_running = true;;) {
    siginfo_t sent{};
    const int signal = sigwaitinfo(&watched, &sent);
    if (signal == SIGTERM && is_running) note(kEndedLine);
    if (signal > 0 && signal != SIGCHLD && sent.si_code != SI_QUEUE && is_running) {
      if (signal == SIGTERM) say(fail("process {} of user {} has sent SIGTERM", sent.si_pid, sent.si_uid));
      kill(-command, signal);
    }
    // A SIGTERM for the whole run reaches the supervisor first, and is taken before the SIGCHLD that follows.
    if (signal != SIGCHLD) continue;
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) != 0;) {
      if (child < 0) _exit(EXIT_SUCCESS);
      if (child != command) continue;
      is_running = false;
      if (WIFSIGNALED(status)) say(fail("the command was ended by signal {}", WTERMSIG(status)));
      note(exit_line(as_exit_status(status)));
      if (has_lease) _exit(EXIT_SUCCESS);
    }
  }
}

// With a full disk the run goes on. Its successors then do not start, which is the safe side.
void Supervisor::note(std::string_view line) const {
  static_cast<void>(write_all(files_.record.get(), line));
}

}  // namespace gpufence
