// gpufence-sim: runs a command on a simulated GPU node, and cleans up after it.
#include <getopt.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/files.h"
#include "base/quote.h"
#include "base/subprocess.h"
#include "base/table.h"
#include "cgroup.h"
#include "layout.h"
#include "mounts.h"

namespace gpufence::sim {
namespace {

constexpr int kFailed = 125;
constexpr char kUsage[] = "usage: gpufence-sim [--node NAME|FILE] [--cgroup v1|v2|hybrid] [--] COMMAND...";

struct Options {
  std::string node = "nvidia8";
  CgroupVersion cgroup = default_cgroup_version();
  std::vector<std::string> command;
  bool help = false;
};

Result<Options> parse_options(int argc, char** argv) {
  static constexpr option kOptions[] = {{"node", required_argument, nullptr, 'n'},
                                        {"cgroup", required_argument, nullptr, 'c'},
                                        {"help", no_argument, nullptr, 'h'},
                                        {}};
  Options options;
  for (int found = 0; (found = getopt_long(argc, argv, "+:h", kOptions, nullptr)) != -1;) {
    const std::string_view value = optarg != nullptr ? optarg : "";
    if (found == ':') return fail("{} needs a value", argv[optind - 1]).hint(kUsage);
    if (found == '?') return fail("unknown option {}", argv[optind - 1]).hint(kUsage);
    if (found == 'h') options.help = true;
    if (found == 'n') options.node = value;
    if (found == 'c') {
      const auto* name = std::ranges::find(kCgroupVersionNames, value);
      if (name == kCgroupVersionNames.end()) return fail("--cgroup takes v1, v2 or hybrid, not '{}'", value);
      options.cgroup = static_cast<CgroupVersion>(name - kCgroupVersionNames.begin());
    }
  }
  options.command.assign(argv + optind, argv + argc);
  if (options.command.empty() && !options.help) return fail("no command given").hint(kUsage);
  return options;
}

void say(const std::string& message) {
  static_cast<void>(write_all(STDERR_FILENO, "gpufence-sim: " + message + "\n"));
}

int report(const Error& error) {
  say(error.describe());
  return error.exit_status != 0 ? error.exit_status : kFailed;
}

void announce(const Options& options) {
  const bool real = has_real_gpu_driver(read_file("/proc/devices").value_or(""));
  say(text("this is a simulation (node {}, cgroup {}): {}", printable(options.node),
           kCgroupVersionNames.at(static_cast<size_t>(options.cgroup)),
           real ? "but this machine has a real GPU driver, and a node with a real GPU's number opens that GPU"
                : "the device nodes are real, the GPUs are not"));
}

std::optional<NvidiaLibraries> libraries_for(const NodeSpec& node) {
  if (!node.has("nvidia")) return std::nullopt;
  Result<NvidiaLibraries> found = find_nvidia_libraries();
  if (found) return found.take();
  say(found.error().describe());
  return std::nullopt;
}

Result<void> become_command(const Options& options, NodeSpec node, const OwnCgroup& cgroup) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::optional<NvidiaLibraries> libraries = libraries_for(node);
  if (node.driver_version.empty()) node.driver_version = libraries ? libraries->version : "580.65.06";
  TRY(cgroup.enter());
  TRY(make_mounts_private());
  TRY(lay_over_machine(node, libraries));
  TRY(cgroup.present());
  return execute(options.command);
}

// All but those of job control, which stop and continue this process along with the command.
sigset_t relayed_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&signals, own);
  return signals;
}

// Returns the command's wait status. Reaps any child, so that it can be a PID namespace's first process.
int relay_signals_until_exit(pid_t command, const sigset_t& signals) {
  for (;;) {
    siginfo_t info{};
    const int received = sigwaitinfo(&signals, &info);
    if (received == SIGCHLD) {
      int status = 0;
      for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (ended == command) return status;
      }
    } else if (received == SIGHUP || (received > 0 && info.si_code != SI_KERNEL)) {
      // The terminal sends its other signals to the whole process group, so the command has those already.
      kill(command, received);
    }
  }
}

int end_like(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, WTERMSIG(status));
  signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

// Returns the command's wait status.
Result<int> run_in(OwnCgroup& cgroup, const Options& options, const NodeSpec& node) {
  const sigset_t signals = relayed_signals();
  sigset_t inherited;
  sigprocmask(SIG_BLOCK, &signals, &inherited);
  signal(SIGCHLD, SIG_DFL);
  TRY(make_mounts_private());
  TRY(cgroup.create());
  announce(options);
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start a process");
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &inherited, nullptr);
    _exit(report(become_command(options, node, cgroup).error()));
  }
  return relay_signals_until_exit(child, signals);
}

Result<int> simulate(int argc, char** argv) {
  const Options options = TRY(parse_options(argc, argv));
  if (options.help) {
    TRY(write_all(STDOUT_FILENO, text("{}\n\nRuns COMMAND on a simulated GPU node. Needs root.\n\nNodes:\n{}",
                                      kUsage, format_table(built_in_nodes(), "  "))));
    return 0;
  }
  const NodeSpec node = TRY(load_node(options.node));
  if (geteuid() != 0) {
    return fail("needs root, to make real device nodes and a cgroup in a private namespace")
        .hint("run it with sudo; it changes nothing on the machine");
  }
  OwnCgroup cgroup(options.cgroup);
  Result<int> status = run_in(cgroup, options, node);
  TRY(cgroup.remove());
  return end_like(TRY(std::move(status)));
}

}  // namespace
}  // namespace gpufence::sim

int main(int argc, char** argv) {
  const auto status = gpufence::sim::simulate(argc, argv);
  return status ? *status : gpufence::sim::report(status.error());
}
