#include "fence/fence.h"

#include <array>

#include "base/text.h"
#include "fence/cgroup.h"
#include "fence/descriptors.h"
#include "fence/private_dev.h"
#include "fence/verify.h"
#include "node/discover.h"

namespace gpufence {
namespace {

Result<FenceKind> by_cgroup(const Plan& plan, const Process& self) {
  if (geteuid() != 0) return fail("no cgroup fence can be set").hint("cgroup: it needs root");
  return TRY(fence_in_child_cgroup(self.cgroups, plan, {.calling_thread_only = true})).kind;
}

Result<FenceKind> by_private_dev(const Plan& plan, const Process& self) {
  Result<bool> entered = enter_private_dev(plan);
  if (entered) return *entered ? FenceKind::private_dev : inherited_fence(plan, self);
  Error error = entered.take_error();
  error.hints.insert(error.hints.begin(), "namespace: " + error.message);
  return error;
}

// A mechanism that fails gives its reasons as hints. The one that may leave the process half changed is last.
struct Mechanism {
  FenceChoice choice;
  Result<FenceKind> (*enter)(const Plan&, const Process&);
};
constexpr std::array kMechanisms{
    Mechanism{FenceChoice::cgroup, by_cgroup},
    Mechanism{FenceChoice::private_dev, by_private_dev},
};

Result<FenceKind> enter_first_that_works(const Plan& plan, FenceChoice choice, const Process& self) {
  Error error = fail("{} can be set here, so the command was not started",
                     choice == FenceChoice::automatic ? "no fence"
                     : choice == FenceChoice::cgroup  ? "no cgroup fence"
                                                      : "no namespace fence");
  for (const Mechanism& mechanism : kMechanisms) {
    if (choice != FenceChoice::automatic && choice != mechanism.choice) continue;
    Result<FenceKind> fence = mechanism.enter(plan, self);
    if (fence) return fence;
    error.hints.insert(error.hints.end(), fence.error().hints.begin(), fence.error().hints.end());
  }
  if (choice != FenceChoice::automatic)
    error.hints.emplace_back("leave out --fence to take the strongest that works");
  return std::move(error)
      .hint("with the service ('gpufence setup service'), an administrator gives every user the cgroup fence")
      .hint("--fence env sets only the variables, which EGL, Vulkan and nvidia-smi ignore");
}

}  // namespace

Result<FenceKind> enter_fence(const Plan& plan, FenceChoice choice, const Process& self) {
  if (choice == FenceChoice::env) return FenceKind::env;
  const FenceKind fence = TRY(enter_first_that_works(plan, choice, self));
  TRY(verify_fence(plan));
  TRY(drop_closed_descriptors(plan, fence));
  return fence;
}

FenceKind inherited_fence(const Plan& plan, const Process& self) {
  if (plan.closed_nodes.empty() || !verify_closed(plan)) return FenceKind::env;
  const auto stated = fence_named(self.environment.get("GPUFENCE_FENCE").value_or(""));
  if (stated && stated != FenceKind::env) return *stated;
  const auto any_is = [&](Verdict verdict) {
    return std::any_of(plan.closed_nodes.begin(), plan.closed_nodes.end(),
                       [&](const DeviceNode& device) { return verdict_on(device.path) == verdict; });
  };
  if (any_is(Verdict::denied_by_cgroup)) return self.cgroups.v1 ? FenceKind::cgroup1 : FenceKind::cgroup2;
  return any_is(Verdict::absent) ? FenceKind::private_dev : FenceKind::env;
}

}  // namespace gpufence
