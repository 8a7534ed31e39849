// Fencing the calling process with the strongest mechanism that it can use.
#pragma once

#include "base/result.h"
#include "plan/plan.h"
#include "process/process.h"

namespace gpufence {

enum class FenceChoice {
  automatic,    // the first that works of cgroup, private_dev and landlock
  with_groups,  // the same, with landlock before private_dev
  with_mounts,  // the same, without landlock
  cgroup,
  private_dev,
  landlock,
  env,  // only ever chosen by name
};

// For a caller that is about to exec. On success the fence has been confirmed, and no descriptor of a closed
// device will survive the exec. Where no mechanism works, the error gives the cause for each.
Result<FenceKind> enter_fence(const Plan& plan, FenceChoice choice, const Process& self);

// What enter_fence would choose. Changes nothing and makes no cgroup, so it cannot foresee every failure.
Result<FenceKind> foresee_fence(const Plan& plan, FenceChoice choice, const Process& self);

// The fence that already keeps `self` from the plan's closed nodes; `env` where they are open, or where
// there is nothing to close.
FenceKind inherited_fence(const Plan& plan, const Process& self);

}  // namespace gpufence
