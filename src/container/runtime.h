// What gpufence needs to know of a container runtime. Each family has one file here, and its lines in
// runtime.cpp. None of this does I/O but through Host.
#pragma once

#include "container/host.h"
#include "plan/plan.h"
#include "schedulers/jobs.h"

namespace gpufence::container {

// The fences in which a command line can do its work.
enum class Tolerance {
  any_fence,    // and it needs one
  cgroup_only,  // without one, the runtime's own means will do
};

struct Situation {
  const Invocation& invocation;  // without its requests for GPUs
  const Node& node;
  const Grant& grant;
  const Plan& plan;
  const Host& host;
  std::optional<FenceKind> fence;  // the one that the runtime will start in
  // The variables for a command that can reach exactly the granted GPUs, by that kind of fence.
  std::function<std::vector<VariableChange>(FenceKind)> variables;
};

// How to follow a container that the launching process cannot vouch for.
struct Watch {
  // What ends the container when the job's processes, the watcher among them, are killed outright.
  enum class LastResort { none, shell_inside, cgroup };

  Words client;           // as Invocation::client
  size_t options_at = 0;  // where another option may go in Start::command
  bool detaches = false;
  std::string id_file;  // the user's --cidfile, if any
  LastResort last_resort = LastResort::none;
};

struct Start {
  Words command;
  std::vector<VariableChange> variables;  // for the runtime's own process
  bool stays_fenced = false;              // the container is in Situation::fence, and depends on it
  std::vector<Error> warnings;
  std::optional<Watch> watch;
};

struct ContainerRuntime {
  Syntax syntax;
  // Called before any GPU is leased. Fails for a command line that cannot be served, and clears
  // Invocation::starts for one that turns out to start no container.
  Result<Tolerance> (*examine)(Invocation&, const Host&);
  Result<Start> (*rewrite)(const Situation&);
  // Whatever must be done before the GPUs are leased and the fence is entered. May be null.
  void (*warm_up)(const Invocation&, const Host&) = nullptr;
};

// By the program's name, or by what it really is where it stands in for another.
Result<const ContainerRuntime*> runtime_of(const std::string& program, const Host& host);

// The runtime's own `rewrite`, unless an option would give away a GPU that is not granted.
Result<Start> rewrite(const ContainerRuntime& runtime, const Situation& situation);

const ContainerRuntime& apptainer_runtime();
const ContainerRuntime& docker_runtime();
const ContainerRuntime& enroot_runtime();
const ContainerRuntime& podman_runtime();

// Fails where a runtime that is no daemon's client could not mount its container.
Result<void> require_mounts(const Host& host);
// The device nodes that `gpus` need, those that a vendor's GPUs share among them, as far as they exist.
Words device_paths(const Node& node, const std::vector<GpuRef>& gpus, const Host& host);
std::vector<GpuRef> gpus_with(Runtime library, const Node& node, std::vector<GpuRef> gpus);
// Those of `variables` that mean something inside a container, as NAME=value.
Words settings_for_inside(const std::vector<VariableChange>& variables);

}  // namespace gpufence::container
