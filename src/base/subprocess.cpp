#include "base/subprocess.h"

#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <ctime>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

struct Finished {
  std::array<std::string, 2> output;  // standard output, standard error
  int status = 0;
};

// A caller that ignores or handles SIGCHLD would lose the child's status, or be sent a signal it did not ask
// for.
class DefaultChildSignal {
 public:
  DefaultChildSignal() {
    struct sigaction standard {};
    standard.sa_handler = SIG_DFL;
    sigaction(SIGCHLD, &standard, &saved_);
  }
  DefaultChildSignal(const DefaultChildSignal&) = delete;
  DefaultChildSignal& operator=(const DefaultChildSignal&) = delete;
  ~DefaultChildSignal() { sigaction(SIGCHLD, &saved_, nullptr); }

 private:
  struct sigaction saved_ {};
};

Result<void> read_until_closed(std::array<pollfd, 2> pipes, int64_t deadline, Finished& finished) {
  while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
    const int64_t left = deadline - monotonic_ms();
    if (left <= 0) return fail("it gave no answer in time").with_code(ETIMEDOUT);
    if (poll(pipes.data(), pipes.size(), static_cast<int>(left)) < 0) {
      if (errno == EINTR) continue;
      return fail_errno("cannot wait for its answer");
    }
    for (size_t i = 0; i < pipes.size(); ++i) {
      if (pipes[i].revents == 0) continue;
      std::array<char, 4096> buffer;
      const ssize_t count = TEMP_FAILURE_RETRY(read(pipes[i].fd, buffer.data(), buffer.size()));
      if (count < 0) return fail_errno("cannot read its answer");
      if (count == 0) pipes[i].fd = -1;
      finished.output[i].append(buffer.data(), count);
      if (finished.output[i].size() > kDefaultFileLimit)
        return fail("its answer is too long").with_code(EFBIG);
    }
  }
  return {};
}

// Never blocks: a child that is stuck inside a driver outlives even SIGKILL.
bool reap_by(pid_t child, int64_t deadline, int& status) {
  for (useconds_t pause = 50; monotonic_ms() < deadline; pause = std::min(2 * pause, 20'000U)) {
    const pid_t reaped = waitpid(child, &status, WNOHANG);
    if (reaped != 0) return reaped == child;
    usleep(pause);
  }
  return false;
}

// `body` gets the descriptor for its answer and returns the exit status.
Result<std::string> collect(const std::function<int(int)>& body, int limit_ms) {
  Pipe answer = TRY(make_pipe());
  Pipe complaint = TRY(make_pipe());
  const DefaultChildSignal default_child_signal;
  const int64_t deadline = monotonic_ms() + limit_ms;
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start a process");
  if (child == 0) {
    dup2(complaint.in.get(), STDERR_FILENO);
    dup2(complaint.in.get(), STDOUT_FILENO);
    close(STDIN_FILENO);
    if (open("/dev/null", O_RDONLY) < 0) _exit(EXIT_FAILURE);
    try {
      _exit(body(answer.in.get()));
    } catch (...) {
      _exit(EXIT_FAILURE);  // unwinding further would run the caller's code a second time
    }
  }
  answer.in.reset();
  complaint.in.reset();

  Finished finished;
  Result<void> drained = read_until_closed(
      {pollfd{answer.out.get(), POLLIN, 0}, pollfd{complaint.out.get(), POLLIN, 0}}, deadline, finished);
  if (!drained || !reap_by(child, deadline + 100, finished.status)) {
    kill(child, SIGKILL);
    reap_by(child, monotonic_ms() + 200, finished.status);
    return drained ? fail("it did not finish in time").with_code(ETIMEDOUT) : drained.take_error();
  }
  if (finished.status == 0) return std::move(finished.output[0]);
  if (WIFSIGNALED(finished.status)) return fail("it was ended by signal {}", WTERMSIG(finished.status));
  const auto said = lines(trim(finished.output[1]));
  return said.empty() ? fail("it exited with status {}", WEXITSTATUS(finished.status))
                      : fail("{}", said.back());
}

int complain(const Error& error) {
  static_cast<void>(write_all(STDERR_FILENO, "\n" + error.message));
  return EXIT_FAILURE;
}

}  // namespace

Result<std::string> ask_child(const std::function<Result<std::string>()>& work, int limit_ms) {
  return collect(
      [&](int answer) {
        const Result<std::string> result = work();
        if (!result) return complain(result.error());
        return write_all(answer, *result) ? EXIT_SUCCESS : EXIT_FAILURE;
      },
      limit_ms);
}

Result<std::string> output_of(const std::vector<std::string>& command, int limit_ms) {
  Result<std::string> output = collect(
      [&](int answer) {
        dup2(answer, STDOUT_FILENO);
        return complain(execute(command));
      },
      limit_ms);
  if (!output) return output.take_error().context(text("{} failed", command.front()));
  return output;
}

Error execute(const std::vector<std::string>& command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  int code = errno;
  // execvp also says EACCES when it merely could not search a folder in PATH.
  const char* path = getenv("PATH");
  if (code == EACCES && path != nullptr && !has_text(command[0], "/")) {
    const auto folders = split(path, ':');
    const auto has_it = [&](std::string_view folder) { return exists(text("{}/{}", folder, command[0])); };
    if (std::none_of(folders.begin(), folders.end(), has_it)) code = ENOENT;
  }
  return cannot_execute(command[0], code);
}

Error cannot_execute(const std::string& program, int code) {
  if (code == ENOENT) return fail("{}: command not found", program).with_code(code).with_exit_status(127);
  return fail("cannot execute {}: {}", program, errno_text(code)).with_code(code).with_exit_status(126);
}

std::optional<std::string> find_program(const std::string& name, std::string_view search_path) {
  for (const std::string_view folder : split(search_path, ':')) {
    std::string path = text("{}/{}", folder, name);
    struct stat status {};
    if (!folder.empty() && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

}  // namespace gpufence
