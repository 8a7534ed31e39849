#include "base/quote.h"
#include "base/subprocess.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "fence/preference.h"
#include "fence/user_namespace.h"
#include "launch/runs/after.h"
#include "launch/runs/logout.h"
#include "launch/runs/supervisor.h"
#include "plan/hand_down.h"

namespace gpufence::cli {
namespace {

FenceChoice fence_choice_of(const Arguments& arguments, const Launch& launch) {
  const std::string word = arguments.value("fence").value_or("auto");
  if (word == "cgroup") return FenceChoice::cgroup;
  if (word == "namespace") return FenceChoice::private_dev;
  if (word == "landlock") return FenceChoice::landlock;
  if (word == "env") return FenceChoice::env;
  return automatic_choice(launch.node, launch.plan, launch.self.environment, arguments.operands);
}

void warn_about_rocm(const Launch& launch, FenceKind fence) {
  if (fence != FenceKind::landlock || !closes_rocm_gpu(launch.node, launch.plan)) return;
  const auto is_amd = [&](const GpuRef& ref) { return launch.node[ref.gpu].runtime == Runtime::rocm; };
  if (std::none_of(launch.grant.gpus.begin(), launch.grant.gpus.end(), is_amd)) return;
  report(fail("ROCm will not start in the landlock fence, because it stops at the first closed AMD GPU")
             .hint("it needs user namespaces, or the service ('gpufence setup service')"));
}

std::string gpus_in_words(const Launch& launch, FenceKind fence) {
  const Node& node = launch.node;
  std::vector<std::vector<std::string>> rows;
  for (const GpuRef& ref : launch.grant.gpus)
    rows.push_back({"open", node.describe(ref), join(paths_of(node.nodes_of(ref)), " ")});
  for (const GpuRef& ref : node.whole_gpus()) {
    std::vector<DeviceNode> closed = node.nodes_of(ref);
    std::erase_if(closed, [&](const DeviceNode& device) { return !launch.plan.closes(device.number); });
    if (!closed.empty() && fence != FenceKind::env)
      rows.push_back({"close", node.describe(ref), join(paths_of(closed), " ")});
  }
  return format_table(rows, "  ");
}

Result<int> explain(const Launch& launch, const Arguments& arguments) {
  const FenceKind fence = TRY(rehearse(launch, fence_choice_of(arguments, launch)));
  warn_about_rocm(launch, fence);
  const Grant& grant = launch.grant;
  std::string words = text("GPUs: {}, from {}{}\n", launch.node.describe(grant.gpus), printable(grant.source),
                           grant.job ? text(" ({})", printable(describe(*grant.job))) : "");
  words += text("Fence: {}, which closes {}\n", name_of(fence),
                fence == FenceKind::env ? "nothing" : "every other GPU, also one that appears later");
  words += gpus_in_words(launch, fence) + "Variables:\n";
  for (const auto& [name, value] : environment(launch, fence, id_format_of(arguments))) {
    if (name == kHandDownVariable || (!value && !launch.self.environment.has(name))) continue;
    words += value ? text("  {}={}\n", name, printable(*value)) : text("  unset {}\n", name);
  }
  TRY(print(words + text("Command: {}\n", printable(shell_line(arguments.operands)))));
  return 0;
}

// Returns only to fail. `supervisor` is null for a run in the foreground.
Result<int> start(const Arguments& arguments, const Request& request, Supervisor* supervisor) {
  Launch launch = TRY(prepare_and_warn(request));
  launch.driver_libraries = true;
  if (request.intent == Intent::rehearse) return explain(launch, arguments);
  const FenceKind fence = TRY(enter(launch, fence_choice_of(arguments, launch), id_format_of(arguments)));
  warn_about_rocm(launch, fence);
  if (supervisor != nullptr) TRY(supervisor->fork_command(launch.lease != nullptr));
  if (fence == FenceKind::private_dev && may_become_runtime(arguments.operands, launch.self.environment))
    TRY(hold_mount_namespace());
  return execute(arguments.operands);
}

Result<void> warn_of_early_end(const Grant& grant) {
  const std::optional<Error> danger =
      grant.job ? fail("this run will not outlast {}", describe(*grant.job))
                      .hint("before the job ends, wait for it with 'gpufence logs -f'")
                : danger_at_logout(TRY(this_process()));
  if (danger) report(*danger);
  return {};
}

Result<int> submit(const Arguments& arguments, Request request, const Journal& journal,
                   const std::vector<RunRecord>& predecessors) {
  const auto launch = [&](Supervisor& supervisor) {
    request.terms.mark = supervisor.mark();
    request.on_queued = [&] { supervisor.detach(); };
    request.before_queue = [&](const Grant& grant) -> Result<void> {
      TRY(warn_of_early_end(grant));
      if (const Result<void> hope = require_none_failed(predecessors); !hope) report(hope.error());
      if (!predecessors.empty()) supervisor.detach();
      return await_predecessors(journal, predecessors);
    };
    return exit_status(start(arguments, request, &supervisor), kLaunchFailed);
  };
  const Supervisor::Answer answer =
      TRY(Supervisor::submit(journal, {request.terms.name, arguments.operands, launch}));
  if (!answer.id.empty()) TRY(print(answer.id + "\n"));
  return answer.exit_status;
}

Result<int> run(const Arguments& arguments) {
  Request request = TRY(request_of(arguments));
  const std::string& program = arguments.operands.front();
  const bool is_dry_run = request.intent == Intent::rehearse;
  // A predecessor may build it.
  if (!is_dry_run && !(arguments.has("after") && has_text(program, "/"))) TRY(require_program(program));
  if (!arguments.has("detach") && !arguments.has("after")) return start(arguments, request, nullptr);

  const Journal journal = TRY(Journal::of_caller());
  const std::vector<RunRecord> predecessors = TRY(find_predecessors(journal, arguments.values("after")));
  if (arguments.has("detach") && !is_dry_run)
    return submit(arguments, std::move(request), journal, predecessors);
  request.before_queue = [&](const Grant&) { return await_predecessors(journal, predecessors); };
  return start(arguments, request, nullptr);
}

}  // namespace

const Command& run_command() {
  static const Command kCommand{
      "run",
      Purpose::launch,
      "Run a command on exactly its GPUs",
      "[--] COMMAND...",
      with_choice({{"detach", 'd', nullptr, "print an id and return; the output goes to a log"},
                   kName,
                   {"after", 0, "RUN,...", "start only once these detached runs have succeeded"},
                   kTime,
                   kMemory,
                   {"fence", 0, "auto|cgroup|namespace|landlock|env",
                    "how to enforce it (default: the strongest available)"},
                   kIdFormat,
                   {"dry-run", 0, nullptr, "print the plan and run nothing"}}),
      "With no choice, the GPUs are the job's; on a machine with no scheduler, one free GPU. Outside a\n"
      "job the GPUs are leased until the command's last process has gone. Inside a job, a choice must be\n"
      "among the job's GPUs, and --gpus divides them.\n"
      "An index is the one that 'gpufence list' prints in the same shell, and CUDA sees the GPUs in the\n"
      "order given. The exit status is the command's, or 75 (the GPUs are busy), 125 (gpufence failed),\n"
      "126 (cannot execute) or 127 (not found).",
      run,
      {{"gpufence run python train.py", "wait for a free GPU"},
       {"gpufence run -g 2 --wait 10m python train.py", "two, or give up after ten minutes"},
       {"gpufence run -G 0,3 bash", "a shell with these two"},
       {"gpufence run -d --name sweep --time 2h ./train", "in the background, for two hours at most"},
       {"gpufence run -d --after sweep ./plot", "once all runs of that name have succeeded"}}};
  return kCommand;
}

}  // namespace gpufence::cli
