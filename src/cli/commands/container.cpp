#include "base/installation.h"
#include "base/quote.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "container/requests.h"
#include "container/watcher.h"
#include "fence/user_namespace.h"

namespace gpufence::cli {
namespace {

using container::append;
using container::Start;
using container::Tolerance;
using container::Words;

// None where the runtime's own means must do.
Result<std::optional<FenceKind>> fence_for(const Launch& launch, Tolerance tolerance, bool is_dry_run) {
  const FenceChoice choice =
      tolerance == Tolerance::any_fence ? FenceChoice::with_mounts : FenceChoice::cgroup;
  Result<FenceKind> fence = is_dry_run ? rehearse(launch, choice) : enforce(launch, choice);
  if (fence) return std::optional(*fence);
  if (tolerance == Tolerance::any_fence) {
    Error error = fence.take_error();
    std::erase_if(error.hints, [](const std::string& hint) { return hint.starts_with("--fence"); });
    return error;
  }
  const FenceKind inherited = fence_in_force(launch);
  return inherited == FenceKind::env ? std::nullopt : std::optional(inherited);
}

// The line does all that the launch would, except that it leaves no watcher.
Result<Words> as_one_command(const Start& start, const Launch& launch, const Arguments& arguments,
                             std::optional<FenceKind> fence) {
  Words line;
  std::vector<VariableChange> already;
  const bool is_inherited = fence_in_force(launch) != FenceKind::env;
  if (start.stays_fenced && fence && !is_inherited) {
    const std::string ids = join(launch.node.ids_of(launch.grant.gpus), ",");
    line = {TRY(own_program()), "run", "--gpu-ids", ids.empty() ? "none" : ids};
    if (const auto job = arguments.value(kJob.name)) append(line, {"--job", *job});
    append(line, {"--fence", fence == FenceKind::private_dev ? "namespace" : "cgroup", "--"});
    already = environment(launch, *fence, IdFormat::index);
  }
  Words unset;
  Words set;
  for (const VariableChange& change : start.variables) {
    const auto is_same_name = [&](const VariableChange& other) { return other.name == change.name; };
    const auto earlier = std::find_if(already.begin(), already.end(), is_same_name);
    if (change.value ==
        (earlier != already.end() ? earlier->value : launch.self.environment.get(change.name)))
      continue;
    if (change.value) set.push_back(text("{}={}", change.name, *change.value));
    if (!change.value) append(unset, {"-u", change.name});
  }
  if (!unset.empty() || !set.empty()) line.emplace_back("env");
  for (const Words& part : {unset, set, start.command}) append(line, part);
  return line;
}

Result<int> print_line(const Words& command) {
  TRY(print(shell_line(command) + "\n"));
  return 0;
}

Result<int> run(const Arguments& arguments) {
  const bool is_dry_run = arguments.has("dry-run");
  const container::Host host = container::this_host();
  const container::ContainerRuntime& runtime = *TRY(runtime_of(arguments.operands.front(), host));
  container::Invocation invocation = TRY(parse_invocation(runtime.syntax, arguments.operands));
  const Tolerance tolerance =
      invocation.starts ? TRY(runtime.examine(invocation, host)) : Tolerance::any_fence;
  if (!invocation.starts) return is_dry_run ? print_line(arguments.operands) : execute(arguments.operands);

  if (runtime.warm_up != nullptr && !is_dry_run) runtime.warm_up(invocation, host);
  Launch launch = TRY(prepare_launch(arguments));
  launch.driver_libraries = true;
  narrow(launch, TRY(take_gpu_requests(invocation, launch.node, launch.grant, host)));
  const std::optional<FenceKind> fence = TRY(fence_for(launch, tolerance, is_dry_run));
  Grant grant = launch.grant;  // the variables must name the job as a nested gpufence will find it
  if (grant.job) grant.job = with_id(*grant.job, launch.self);
  const auto variables = [&](FenceKind kind) { return environment(launch, kind, IdFormat::index); };
  const Start start =
      TRY(rewrite(runtime, {invocation, launch.node, grant, launch.plan, host, fence, variables}));
  for (const Error& warning : start.warnings) report(warning);

  if (is_dry_run) return print_line(TRY(as_one_command(start, launch, arguments, fence)));
  TRY(change_environment(start.variables));
  if (fence == FenceKind::private_dev) TRY(hold_mount_namespace());
  if (!start.watch) return execute(start.command);
  return start_watched(start.command, *start.watch, grant.job, launch.self, report);
}

}  // namespace

const Command& container_command() {
  static const Command kCommand{
      "container",
      Purpose::launch,
      "Start a container with exactly its GPUs",
      "[--] RUNTIME ARGS...",
      with_choice(
          {kName, kTime, kMemory, {"dry-run", 0, nullptr, "print a line for the shell and start nothing"}}),
      "RUNTIME is apptainer, singularity, podman, docker or enroot. The GPUs are chosen as for 'run'. Among\n"
      "the runtime's options, '--gpus all' means all of those, and a request for any other GPU is refused.\n"
      "A subcommand that starts no container runs as it is. The exit status is the runtime's, or 75 (the\n"
      "GPUs are busy), 125 (gpufence failed), 126 (cannot execute) or 127 (not found).",
      run,
      {{"gpufence container apptainer exec torch.sif python train.py", "on one free GPU"},
       {"gpufence container -g 2 podman run --rm IMAGE nvidia-smi", "on two"}}};
  return kCommand;
}

}  // namespace gpufence::cli
