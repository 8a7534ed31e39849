#include "base/quote.h"
#include "base/subprocess.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "fence/preference.h"
#include "fence/user_namespace.h"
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
    if (name == kScopeVariable || (!value && !launch.self.environment.has(name))) continue;
    words += value ? text("  {}={}\n", name, printable(*value)) : text("  unset {}\n", name);
  }
  TRY(print(words + text("Command: {}\n", printable(shell_line(arguments.operands)))));
  return 0;
}

Result<int> run(const Arguments& arguments) {
  if (!arguments.has("dry-run")) TRY(require_program(arguments.operands.front()));
  Launch launch = TRY(prepare_launch(arguments));
  launch.driver_libraries = true;
  if (arguments.has("dry-run")) return explain(launch, arguments);
  const FenceKind fence = TRY(enter(launch, fence_choice_of(arguments, launch), id_format_of(arguments)));
  warn_about_rocm(launch, fence);
  if (fence == FenceKind::private_dev && may_become_runtime(arguments.operands, launch.self.environment))
    TRY(hold_mount_namespace());
  return execute(arguments.operands);
}

}  // namespace

const Command& run_command() {
  static const Command kCommand{
      "run",
      Purpose::launch,
      "Run a command on exactly its GPUs",
      "[--] COMMAND...",
      with_choice({{"fence", 0, "auto|cgroup|namespace|landlock|env",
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
       {"gpufence run -G 0,3 bash", "a shell with these two"}}};
  return kCommand;
}

}  // namespace gpufence::cli
