#include "ray/node.h"

#include <ftw.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "base/installation.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/hand_down.h"
#include "ray/children.h"
#include "schedulers/tools.h"

namespace gpufence::ray {
namespace {

constexpr std::string_view kScript =
#include "ray/start_node.py.inc"
    ;
constexpr const char* kScriptName = "start_node.py";
constexpr int64_t kGraceMs = 10'000;

// Those that this process may run on, and no more than its step was given.
size_t usable_cpus(const Environment& environment) {
  std::array<cpu_set_t, 8> sets{};
  const size_t allowed =
      sched_getaffinity(0, sizeof sets, sets.data()) == 0 ? CPU_COUNT_S(sizeof sets, sets.data()) : 1;
  const size_t given = step_share(environment).cpus_here;
  return given > 0 ? std::min(allowed, given) : allowed;
}

// Ray uses the head's path on every node. Where nodes share a file system, the folder is there already.
Result<std::string> make_folder(const Order& order, const Environment& environment) {
  const char* advice = "set RAY_TMPDIR to a folder that you can write to on every node";
  std::string path = order.folder;
  if (order.is_head()) {
    const std::string parent = TRY(folder_parent(environment));
    path = text("{}/{}", parent, kFolderName);
    if (make_directories(parent, 0700) && mkdtemp(path.data()) != nullptr) return path;
    return fail_errno("cannot make a folder in {}", parent).hint(advice);
  }
  if (!make_directories(std::string(parent_path(path)), 0700) ||
      (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)) {
    return fail_errno("cannot make {}", path).hint(advice);
  }
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & 077) != 0) {
    return fail("{} exists on this node, and is not a private folder of yours", path).hint("try again");
  }
  return path;
}

void remove_folder(const std::string& path) {
  const auto remove_one = [](const char* name, const struct stat*, int, FTW*) {
    remove(name);
    return 0;
  };
  nftw(path.c_str(), remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

std::string end_of_file(int fd, size_t most_lines) {
  constexpr off_t kMostBytes = 8192;
  std::string content(kMostBytes, '\0');
  struct stat status {};
  if (fstat(fd, &status) != 0) return "";
  const ssize_t count =
      pread(fd, content.data(), kMostBytes, std::max<off_t>(0, status.st_size - kMostBytes));
  content.resize(std::max<ssize_t>(count, 0));
  std::vector<std::string_view> all = lines(content);
  std::erase_if(all, [](std::string_view line) { return trim(line).empty(); });
  std::string end;
  for (size_t i = all.size() - std::min(all.size(), most_lines); i < all.size(); ++i)
    end += text("{}\n", all[i]);
  return end;
}

// `ray start` often says only that one of its daemons did not come up.
std::string collect_log(int output, const std::string& folder) {
  std::string log = end_of_file(output, 20);
  for (const char* name : {"gcs_server.err", "raylet.err"}) {
    const Result<Fd> file =
        open_file(text("{}{}/session_latest/logs/{}", folder, kRayFolder, name), O_RDONLY);
    const std::string end = file ? end_of_file(file->get(), 8) : "";
    if (!end.empty()) log += text("{}:\n{}", name, end);
  }
  return log;
}

class Supervisor {
 public:
  Supervisor(const Launch& launch, Children children) : launch_(launch), children_(std::move(children)) {}

  Result<int> run(const Words& choice) {
    while (!has_text(input_, kEndOfOrder)) {
      if (!listen()) return 0;
    }
    const size_t length = input_.find(kEndOfOrder) + kEndOfOrder.size();
    const Order order = TRY(parse_order(input_.substr(0, length)));
    input_.erase(0, length);

    const Fd output(memfd_create("ray-start", MFD_CLOEXEC));
    if (!output) return fail_errno("cannot make a file for Ray's output");
    const std::string folder = TRY(make_folder(order, launch_.self.environment));
    Result<pid_t> ray = start_ray(order, choice, folder, output.get());
    while (ray && !children_.status_of(*ray) && listen()) {
    }

    const std::optional<int> own_end = ray ? children_.status_of(*ray) : std::nullopt;
    const bool wants_log = own_end || has_text(input_, kAskForLog);
    const std::string log = wants_log ? collect_log(output.get(), folder) : "";
    // At the end of a job the step's command is signalled too, and kills this process at any moment.
    if (signal_ != 0) remove_folder(folder);
    if (ray) {
      children_.send(*ray, SIGTERM);
      children_.await(*ray, kGraceMs);
    }
    children_.kill_all(kGraceMs);
    remove_folder(folder);
    // Last, because the step's command kills the step once it finds that nobody reads its output.
    static_cast<void>(write_all(STDERR_FILENO, log));
    if (!ray) return ray.take_error();
    return signal_ != 0 ? 128 + signal_ : own_end.value_or(0);
  }

 private:
  // Waits for something to happen. False when it is time to stop.
  bool listen() {
    std::vector<pollfd> input{{STDIN_FILENO, POLLIN, 0}};
    for (const Signal& received : children_.wait(input, -1)) signal_ = received.number;
    if (signal_ != 0) return false;
    return input[0].revents == 0 || read_more(STDIN_FILENO, input_);
  }

  Result<pid_t> start_ray(const Order& order, const Words& choice, const std::string& folder, int output) {
    const std::vector<GpuRef> gpus = gpus_for_ray(launch_.node, launch_.grant.gpus);
    const NodeFacts facts{gpus.size(), usable_cpus(launch_.self.environment), folder};
    const Fd directory = TRY(open_directory(folder));
    const Fd null = TRY(open_file("/dev/null", O_RDONLY));
    TRY(replace_file(directory.get(), kScriptName, kScript, 0600));
    const Words python =
        joined({order.settings.python, text("{}/{}", folder, kScriptName), text("{}{}", folder, kRayFolder),
                std::to_string(order.is_head() ? order.cluster_size : 0)},
               start_arguments(order, facts));
    const std::string program = TRY(own_program());
    TRY(write_all(STDOUT_FILENO,
                  event_line(Json{{"event", "started"},
                                  {"gpus", facts.gpus},
                                  {"choice", choice_of(launch_.node.ids_of(launch_.grant.gpus))},
                                  {"folder", folder}})));
    // Workers leave Ray's process group and outlive their parents; this way they still come to us.
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return fail_errno("cannot adopt Ray's processes");
    return children_.start(
        {.command = fenced(program, choice, order.settings, folder, python),
         .variables = {hand_down_variable(launch_.node, launch_.grant),
                       needs_variable(launch_.node, gpus),
                       {"RAY_ADDRESS", order.is_head() ? std::nullopt : std::optional(order.address)}},
         .input = null.get(),
         .errors = output,
         .in_background = true,
         .signal_if_orphaned = SIGKILL});
  }

  const Launch& launch_;
  Children children_;
  std::string input_;
  int signal_ = 0;  // that asked it to stop
};

}  // namespace

Result<int> supervise_node(const Launch& launch, const Words& choice) {
  // A scheduler's warning signal goes to every step, and is meant for the command.
  signal(SIGUSR1, SIG_IGN);
  signal(SIGUSR2, SIG_IGN);
  return Supervisor(launch, TRY(Children::watch())).run(choice);
}

}  // namespace gpufence::ray
