#include "fence/fence.h"

#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/cgroup.h"
#include "fence/descriptors.h"
#include "fence/landlock.h"
#include "fence/private_dev.h"
#include "fence/service_client.h"
#include "fence/user_namespace.h"
#include "fence/verify.h"
#include "node/discover.h"
#include "node/lazy_nodes.h"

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
    return fence_on(TRY(set_cgroup_fence({.parent = self.cgroups, .calling_thread_only = true}, plan)));
  Result<FenceKind> fence = ask_service_for_fence(plan, {});
  if (!fence) return service_failure(fence.take_error());
  return fence;
}

Result<FenceKind> foresee_cgroup(const Plan& /*plan*/, const Process& self) {
  if (geteuid() != 0) {
    if (auto greeted = greet_service(); !greeted) return service_failure(greeted.take_error());
  }
  return foresee_cgroup_fence({.parent = self.cgroups});
}

using Step = Result<FenceKind> (*)(const Plan&, const Process&);

// A namespace or a ruleset leaves no trace, so a child can simply try.
Result<FenceKind> try_in_child(std::string_view mechanism, Step step, const Plan& plan, const Process& self) {
  constexpr int kTimeLimitMs = 60'000;
  const auto attempt = [&]() -> Result<std::string> {
    const Result<FenceKind> fence = step(plan, self);
    return fence ? std::string(name_of(*fence)) : join(fence.error().hints, "\n");
  };
  Result<std::string> answer = ask_child(attempt, kTimeLimitMs);
  if (!answer) return as_reasons(mechanism, answer.take_error());
  if (const auto fence = fence_named(*answer)) return *fence;
  const auto reasons = lines(*answer);
  return Error{"", {reasons.begin(), reasons.end()}};
}

// Sets one of the fences that go by files, unless /dev has nothing left to close.
Result<FenceKind> fence_files(FenceKind kind, const Plan& plan, const Process& self) {
  Result<DevSurvey> dev = survey_dev(plan);
  if (!dev) return as_reasons(name_of(kind), dev.take_error());
  if (!dev->needs_fence) return inherited_fence(plan, self);
  Result<void> entered =
      kind == FenceKind::landlock ? enter_landlock(plan, *dev) : enter_private_dev(dev.take());
  if (!entered) return as_reasons(name_of(kind), entered.take_error());
  return kind;
}

Result<FenceKind> set_private_dev(const Plan& plan, const Process& self) {
  return fence_files(FenceKind::private_dev, plan, self);
}

Result<FenceKind> set_landlock(const Plan& plan, const Process& self) {
  return fence_files(FenceKind::landlock, plan, self);
}

Result<FenceKind> foresee_private_dev(const Plan& plan, const Process& self) {
  return try_in_child("namespace", set_private_dev, plan, self);
}

Result<FenceKind> foresee_landlock(const Plan& plan, const Process& self) {
  return try_in_child("landlock", set_landlock, plan, self);
}

// A fence that goes by files has only the nodes that exist when it is set.
void complete_dev(const Plan& plan) {
  const auto is_nvidia = [](const DeviceNode& device) { return device.number.major_number == kNvidiaMajor; };
  if (std::any_of(plan.needed_nodes.begin(), plan.needed_nodes.end(), is_nvidia)) make_modeset_node();
}

Result<FenceKind> by_private_dev(const Plan& plan, const Process& self) {
  if (namespace_may_be_a_dead_end()) TRY(foresee_private_dev(plan, self));
  complete_dev(plan);
  return set_private_dev(plan, self);
}

Result<FenceKind> by_landlock(const Plan& plan, const Process& self) {
  complete_dev(plan);
  return set_landlock(plan, self);
}

// One that leaves the process half changed fails with the code ENOTRECOVERABLE.
struct Mechanism {
  Step enter;
  Step foresee;
};
constexpr Mechanism kCgroup{by_cgroup, foresee_cgroup};
constexpr Mechanism kPrivateDev{by_private_dev, foresee_private_dev};
constexpr Mechanism kLandlock{by_landlock, foresee_landlock};

std::vector<Mechanism> mechanisms_of(FenceChoice choice) {
  if (choice == FenceChoice::cgroup) return {kCgroup};
  if (choice == FenceChoice::private_dev) return {kPrivateDev};
  if (choice == FenceChoice::landlock) return {kLandlock};
  if (choice == FenceChoice::with_mounts) return {kCgroup, kPrivateDev};
  if (choice == FenceChoice::with_groups) return {kCgroup, kLandlock, kPrivateDev};
  return {kCgroup, kPrivateDev, kLandlock};
}

Result<FenceKind> first_that_works(Step Mechanism::*step, const Plan& plan, FenceChoice choice,
                                   const Process& self) {
  const std::vector<Mechanism> mechanisms = mechanisms_of(choice);
  Error error = fail("no {}fence can be set here, so the command was not started",
                     choice == FenceChoice::cgroup        ? "cgroup "
                     : choice == FenceChoice::private_dev ? "namespace "
                     : choice == FenceChoice::landlock    ? "landlock "
                                                          : "");
  for (const Mechanism& mechanism : mechanisms) {
    Result<FenceKind> fence = (mechanism.*step)(plan, self);
    if (fence) return fence;
    error.hints.insert(error.hints.end(), fence.error().hints.begin(), fence.error().hints.end());
    if (fence.error().code != ENOTRECOVERABLE) continue;
    if (choice == FenceChoice::automatic) error.hints.emplace_back("--fence landlock may still work");
    break;
  }
  if (choice == FenceChoice::with_mounts)
    error.hints.emplace_back("landlock: it forbids mounts, which a container runtime needs");
  if (mechanisms.size() == 1) error.hints.emplace_back("leave out --fence to take the strongest that works");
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
  if (any_is(Verdict::denied_by_landlock)) return FenceKind::landlock;
  return any_is(Verdict::absent) ? FenceKind::private_dev : FenceKind::env;
}

}  // namespace gpufence
