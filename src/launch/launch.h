// Node, Grant, Plan, Fence. The steps are separate because a scheduler calls them at different moments.
#pragma once

#include "fence/fence.h"
#include "fence/usable.h"
#include "formats/config.h"
#include "launch/request.h"
#include "plan/variables.h"

namespace gpufence {

struct Launch {
  Config config;
  Process self;
  Node node;
  Grant grant;
  Plan plan;
  bool driver_libraries = false;  // as in VariableRequest; `prepare` sets it from the site's settings
  std::shared_ptr<const Lease> lease;
  bool order_is_chosen = false;  // as in VariableRequest
};

// For the calling process, on its own word. Changes nothing, unless the request takes a lease.
Result<Launch> prepare(const Request& request);

// Keeps only those of `gpus` that are granted, in that order. A lease stays whole.
void narrow(Launch& launch, const std::vector<GpuRef>& gpus);

// Fences the calling process, which is about to exec.
Result<FenceKind> enforce(const Launch& launch, FenceChoice choice);

// The variables for a process that can reach `visible`. Behind an MPS daemon they hold UUIDs, whatever
// `format`.
std::vector<VariableChange> variables_for(const Launch& launch, const std::vector<GpuRef>& visible,
                                          FenceKind fence, IdFormat format);

// The variables for a command inside `fence`. With `env` the masks count all that the process can reach.
std::vector<VariableChange> environment(const Launch& launch, FenceKind fence, IdFormat format);

// `enforce`, then `environment` applied to the calling process.
Result<FenceKind> enter(const Launch& launch, FenceChoice choice, IdFormat format);

// The fence that `enforce` would set, as far as that can be told without changing anything.
Result<FenceKind> rehearse(const Launch& launch, FenceChoice choice);

// The fence that already keeps the calling process to its grant; `env` where none does.
FenceKind fence_in_force(const Launch& launch);

// The variables for the calling process as it is. They bind no later choice.
std::vector<VariableChange> environment_without_fencing(const Launch& launch, IdFormat format);

}  // namespace gpufence
