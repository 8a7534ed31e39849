#include "container/watcher.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace gpufence::container {
namespace {

constexpr int kAnswerLimitMs = 120'000;
constexpr int kNapMs = 5000;
constexpr int kDaemonRestartMs = 60'000;
constexpr std::string_view kNotCovered = "not covered";

// Runs in the container, and its input ends when the watcher does, however that dies. The check on the first
// process is there because "kill -1" must never run among the host's processes.
constexpr const char* kEndWithInput =
    "read -r first </proc/1/comm; case $first in *-init) ;; *) exit 126 ;; esac; echo is waiting; "
    "read -r _; kill -TERM 1; sleep 10; kill -KILL -1";

// A scheduler may send a job any of the ordinary signals.
int client_end_signal() {
  return SIGRTMIN;
}

// The child does not outlive the caller.
Result<pid_t> spawn(const Words& command, int input = STDIN_FILENO, int output = STDOUT_FILENO) {
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start {}", command.front());
  if (child > 0) return child;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  _exit(execute(command).exit_status);
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// Whoever reads the launch's output waits for every process that holds it open.
void let_go_of_descriptors(int kept) {
  const int null = open("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null, fd);
  close_descriptors(STDERR_FILENO + 1, kept);
}

// Asks the scheduler whether the job is over, for a watcher that its end would not kill.
class JobPoll {
 public:
  JobPoll(Job job, const Process& self) : job_(std::move(job)), self_(self) {}

  // Outside the job's processes, as in an allocation's own shell, nothing else tells of its end. Inside, this
  // is only a second line of defence, and not worth troubling the scheduler for often.
  void begin() {
    const std::optional<Job> around = enclosing_job(self_);
    const bool is_inside = around && ends_with_job(*around);
    interval_ms_ = is_inside ? 60'000 : kNapMs;
    was_listed_ = !is_inside && is_listed() == true;
    next_check_ = monotonic_ms() + interval_ms_;
  }

  bool has_ended() {
    if (monotonic_ms() < next_check_) return false;
    next_check_ = monotonic_ms() + interval_ms_;
    const std::optional<bool> listed = is_listed();
    was_listed_ = was_listed_ || listed == true;
    return was_listed_ && listed == false;
  }

 private:
  // None while the scheduler cannot be asked, as when its daemon is being restarted.
  std::optional<bool> is_listed() const {
    if (!running_scheduler(self_.environment)) return std::nullopt;
    const Result<std::vector<Job>> jobs = jobs_on_node(self_);
    if (!jobs) return std::nullopt;
    return contains(*jobs, Job{job_.scheduler, job_.id});
  }

  Job job_;
  const Process& self_;
  int64_t interval_ms_ = 0;
  int64_t next_check_ = 0;
  bool was_listed_ = false;
};

class Watcher {
 public:
  Watcher(const Watch& watch, std::optional<JobPoll>& job, bool client_has_ended)
      : watch_(watch), job_(job), client_has_ended_(client_has_ended) {}

  // False where no container was made.
  bool learn_id() {
    constexpr size_t kIdLength = 64;
    for (int pause_ms = 20;; pause_ms = std::min(pause_ms * 5 / 4, 1000)) {
      const bool is_last_look = client_has_ended_;
      const std::string id(trim(read_file(watch_.id_file, 2 * kIdLength).value_or("")));
      if (id.size() == kIdLength && id.find_first_not_of("0123456789abcdef") == std::string::npos) id_ = id;
      if (!id_.empty() || is_last_look) return !id_.empty();
      nap(pause_ms);
    }
  }

  // False where the container runs, but cannot be given the shell.
  bool start_shell_inside() {
    for (int pause_ms = 100;; pause_ms = std::min(pause_ms * 2, 5000)) {
      const bool is_last_try = client_has_ended_;
      const int status = try_shell_inside();
      if (status == 0) return true;
      if (is_last_try || status == 126 || status == 127) return is_running() == false;
      nap(pause_ms);
    }
  }

  void stay_until_stopped() {
    while (!client_has_ended_) nap(kNapMs);
    int64_t last_answer = monotonic_ms();
    while (monotonic_ms() - last_answer < kDaemonRestartMs) {
      const std::optional<bool> runs = is_running();
      if (runs == false) return;
      const Result<pid_t> waiter = spawn(client({"wait", id_}));
      int status = 1;
      while (waiter && waitpid(*waiter, &status, WNOHANG) == 0) nap(kNapMs);
      if (runs) last_answer = monotonic_ms();
      if (status != 0) sleep(1);
    }
  }

 private:
  Words client(const Words& arguments) const {
    Words command = watch_.client;
    append(command, arguments);
    return command;
  }

  std::optional<bool> is_running() const {
    const Result<std::string> ids =
        output_of(client({"ps", "--quiet", "--filter", "id=" + id_}), kAnswerLimitMs);
    return ids ? std::optional(!trim(*ids).empty()) : std::nullopt;
  }

  // 0 once the shell is waiting; otherwise the client's exit status.
  int try_shell_inside() {
    Result<Pipe> input = make_pipe();
    Result<Pipe> output = make_pipe();
    if (!input || !output) return 1;
    const Result<pid_t> child = spawn(client({"exec", "--interactive", id_, "/bin/sh", "-c", kEndWithInput}),
                                      input->out.get(), output->in.get());
    if (!child) return 1;
    output->in.reset();
    // Docker writes its own complaints there too.
    for (std::string answer; !answer.ends_with("is waiting\n");) {
      char c = 0;
      if (read(output->out.get(), &c, 1) != 1) return std::max(1, wait_for(*child));
      answer += c;
    }
    shell_ = {std::move(output->out), std::move(input->in)};
    return 0;
  }

  // Until a signal comes or the time is up. Stops the container when that is due.
  void nap(int limit_ms) {
    sigset_t awaited;
    sigemptyset(&awaited);
    for (const int number : {SIGTERM, SIGCHLD, client_end_signal()}) sigaddset(&awaited, number);
    must_stop_ = must_stop_ || (job_ && job_->has_ended());
    if (must_stop_ && !id_.empty()) must_stop_ = !output_of(client({"stop", id_}), kAnswerLimitMs);
    const timespec limit{limit_ms / 1000, limit_ms % 1000 * 1'000'000L};
    const int number = sigtimedwait(&awaited, nullptr, &limit);
    client_has_ended_ = client_has_ended_ || number == client_end_signal();
    must_stop_ = must_stop_ || number == SIGTERM;
  }

  const Watch& watch_;
  std::optional<JobPoll>& job_;
  std::string id_;
  Pipe shell_;
  bool client_has_ended_;
  bool must_stop_ = false;
};

// `verdict` is closed once the last resort is in place, after kNotCovered if there is none.
[[noreturn]] void be_watcher(const Watch& watch, std::optional<JobPoll>& job, pid_t launcher,
                             const std::string& own_folder, Fd verdict) {
  prctl(PR_SET_PDEATHSIG, client_end_signal());
  signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_NAME, "gpufence-watch");
  // Out of reach of the terminal's keys, but not of a scheduler that knows its jobs by their sessions.
  if (job) setpgid(0, 0);
  if (!job) setsid();
  let_go_of_descriptors(verdict.get());
  Watcher watcher(watch, job, getppid() != launcher);
  const bool was_made = watcher.learn_id();
  if (!own_folder.empty()) {
    unlink(watch.id_file.c_str());
    rmdir(own_folder.c_str());
  }
  if (!was_made) _exit(0);
  if (watch.last_resort != Watch::LastResort::cgroup && job &&
      (watch.last_resort == Watch::LastResort::none || !watcher.start_shell_inside())) {
    static_cast<void>(write_all(verdict.get(), kNotCovered));
  }
  verdict.reset();
  watcher.stay_until_stopped();
  _exit(0);
}

Result<std::string> make_private_folder() {
  const std::string parent = Environment::current().get("TMPDIR").value_or("");
  std::string folder = (exists(parent) ? parent : "/tmp") + "/gpufence-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return fail_errno("cannot make a folder like {}", folder);
  return folder;
}

}  // namespace

Result<int> start_watched(Words command, Watch watch, const std::optional<Job>& job, const Process& self,
                          void (*warn)(const Error&)) {
  // The watcher would take the container that it names for this one.
  if (!watch.id_file.empty() && !read_file(watch.id_file).value_or("").empty())
    return fail("the file {}, which --cidfile names, already exists", watch.id_file).hint("remove it first");
  const std::string own_folder = watch.id_file.empty() ? TRY(make_private_folder()) : "";
  if (watch.id_file.empty()) {
    watch.id_file = own_folder + "/id";
    command.insert(command.begin() + static_cast<long>(watch.options_at), "--cidfile=" + watch.id_file);
  }
  std::optional<JobPoll> poll;
  if (job) poll.emplace(*job, self).begin();
  Pipe verdict = TRY(make_pipe());
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  const pid_t launcher = getpid();
  const pid_t watcher = fork();
  if (watcher == 0) {
    static_cast<void>(verdict.out.release());  // it is closed with all the others
    be_watcher(watch, poll, launcher, own_folder, std::move(verdict.in));
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (watcher < 0) return fail_errno("cannot start the container's watcher");
  verdict.in.reset();
  if (!job || !watch.detaches || watch.last_resort == Watch::LastResort::cgroup) return execute(command);

  // The job may end the moment that this returns.
  signal(SIGCHLD, SIG_DFL);
  const int status = wait_for(TRY(spawn(command)));
  kill(watcher, client_end_signal());
  if (read_all(verdict.out.get()).value_or("") == kNotCovered && status == 0) {
    warn(fail("the container will outlive {} if that is killed outright", describe(*job))
             .hint("to end it then, gpufence needs /bin/sh in the image, an init (--init), and no --pid or "
                   "--pod")
             .hint(text("stop it before the job ends: {} stop ID", base_name(watch.client.front()))));
  }
  return status;
}

}  // namespace gpufence::container
