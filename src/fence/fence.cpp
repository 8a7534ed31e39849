#include "fence/fence.h"

#include <array>

#include "base/subprocess.h"
#include "base/text.h"
#include "fence/cgroup.h"
#include "fence/descriptors.h"
#include "fence/private_dev.h"
#include "fence/service_client.h"
#include "fence/verify.h"
#include "node/discover.h"

namespace gpufence {
namespace {

// A mechanism that fails gives its reasons as hints.
Error as_reasons(std::string_view mechanism, Error error) {
  error.hints.insert(error.hints.begin(), text("{}: {}", mechanism, error.message));
  return error;
}

Error service_failure(Error error) {
  if (error.code == ECONNREFUSED)
    return as_reasons("cgroup", fail("it needs root or the service, which is not running"));
  return as_reasons("the service", std::move(error));
}

Result<FenceKind> by_cgroup(const Plan& plan, const Process& self) {
  if (geteuid() == 0)
    return TRY(fence_in_child_cgroup(self.cgroups, plan, {.calling_thread_only = true})).kind;
  Result<CgroupFence> fence = ask_service({plan.granted});
  if (!fence) return service_failure(fence.take_error());
  return fence->kind;
}

Result<FenceKind> foresee_cgroup(const Plan& /*plan*/, const Process& self) {
  if (geteuid() != 0) {
    if (auto greeted = greet_service(); !greeted) return service_failure(greeted.take_error());
  }
  return likely_cgroup_fence(self.cgroups);
}

Result<FenceKind> by_private_dev(const Plan& plan, const Process& self) {
  Result<bool> entered = enter_private_dev(plan);
  if (!entered) return as_reasons("namespace", entered.take_error());
  return *entered ? FenceKind::private_dev : inherited_fence(plan, self);
}

// A namespace leaves no trace, so a child can simply try.
Result<FenceKind> foresee_private_dev(const Plan& plan, const Process& self) {
  constexpr int kTimeLimitMs = 60'000;
  const auto attempt = [&]() -> Result<std::string> {
    const Result<FenceKind> fence = by_private_dev(plan, self);
    return fence ? std::string(name_of(*fence)) : join(fence.error().hints, "\n");
  };
  Result<std::string> answer = ask_child(attempt, kTimeLimitMs);
  if (!answer) return as_reasons("namespace", answer.take_error());
  if (const auto fence = fence_named(*answer)) return *fence;
  const auto reasons = lines(*answer);
  return Error{"", {reasons.begin(), reasons.end()}};
}

using Step = Result<FenceKind> (*)(const Plan&, const Process&);

// The strongest first. Only the last may leave the process half changed when it fails.
struct Mechanism {
  FenceChoice choice;
  Step enter;
  Step foresee;
};
constexpr std::array kMechanisms{
    Mechanism{FenceChoice::cgroup, by_cgroup, foresee_cgroup},
    Mechanism{FenceChoice::private_dev, by_private_dev, foresee_private_dev},
};

Result<FenceKind> first_that_works(Step Mechanism::*step, const Plan& plan, FenceChoice choice,
                                   const Process& self) {
  Error error = fail("{} can be set here, so the command was not started",
                     choice == FenceChoice::automatic ? "no fence"
                     : choice == FenceChoice::cgroup  ? "no cgroup fence"
                                                      : "no namespace fence");
  for (const Mechanism& mechanism : kMechanisms) {
    if (choice != FenceChoice::automatic && choice != mechanism.choice) continue;
    Result<FenceKind> fence = (mechanism.*step)(plan, self);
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
  const FenceKind fence = TRY(first_that_works(&Mechanism::enter, plan, choice, self));
  TRY(verify_fence(plan));
  TRY(drop_closed_descriptors(plan, fence));
  return fence;
}

Result<FenceKind> foresee_fence(const Plan& plan, FenceChoice choice, const Process& self) {
  if (choice == FenceChoice::env) return FenceKind::env;
  return first_that_works(&Mechanism::foresee, plan, choice, self);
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
