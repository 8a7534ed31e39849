#include "holds/adapters.h"

#include <csignal>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "fence/descriptors.h"
#include "fence/usable.h"
#include "fence/variables.h"
#include "fence/verify.h"
#include "holds/observed.h"
#include "holds/refusals.h"
#include "node/discover.h"
#include "node/driverless.h"
#include "node/guard_notice.h"
#include "plan/hand_down.h"

namespace gpufence {
namespace {

// For another process a child tries the fence, so that the adapter itself stays outside.
Result<void> verify(const Site& site, const Admission& admission, const Cgroup& fenced, const Plan& plan) {
  if (admission.placement->pid == 0) {
    TRY(verify_closed(plan));
    return drop_closed_descriptors(plan, fence_on(fenced));
  }
  constexpr int kTimeLimitMs = 20'000;
  const auto try_it = [&]() -> Result<std::string> {
    TRY(move_into(fenced, 0));
    Node inside = site.node;
    mark_reachable(inside);
    TRY(require_usable(inside, {.gpus = admission.gpus}));
    TRY(verify_closed(plan));
    return std::string();
  };
  TRY(ask_child(try_it, kTimeLimitMs));
  return {};
}

Result<void> report(const Site& site, const Admission& admission, const Plan& plan) {
  if (admission.placement) TRY(foresee_cgroup_fence(*admission.placement));
  const std::vector<std::string> paths = paths_of(plan.closed_nodes);
  log_line(LOG_INFO, text("report: {} keeps {}; would close {}", admission.subject,
                          admission.gpus.empty() ? "no GPU" : site.node.describe(admission.gpus),
                          paths.empty() ? "nothing" : join(paths, " ")));
  return {};
}

void look(const Site& site) {
  constexpr int kTimeLimitMs = 5000;
  const std::optional<GuardNotice> guard = read_guard_notice();
  if (!guard || !may_be_in_use(site.node)) return;
  if (auto looked = output_of({guard->monitor}, kTimeLimitMs); !looked)
    log_error("the monitor", looked.error());
}

}  // namespace

LastGoodConfig read_adapter_settings() {
  LastGoodConfig settings = load_last_good_config();
  for (const Error& fault : settings.faults) {
    log_error("settings", Error(fault).hint("until that is mended, what it hides stays as it last was"));
  }
  return settings;
}

Result<Site> open_site(const Config& config, bool needs_node) {
  Result<Node> node = discover_node();
  if (!node && needs_node) return node.take_error();
  Site site{.node = std::move(node).value_or({}),
            .config = config,
            .verify = verify,
            .report = report,
            .look = look};
  site.can_go_unfenced = can_go_unfenced(site.node);
  return site;
}

Result<void> as_mode_says(const Config& config, std::string_view if_refused,
                          const std::function<Result<void>(Site&)>& work) {
  if (config.mode == Mode::off) return {};
  Result<void> outcome = without_exceptions([&]() -> Result<void> {
    Site site = TRY(open_site(config));
    return work(site);
  });
  if (!outcome) count_refusal(Ledger(), config.mode);
  if (config.mode == Mode::enforce) return outcome;
  if (!if_refused.empty()) log_failure(text("report: {}", if_refused), outcome);
  return {};
}

std::vector<VariableChange> job_variables(const Site& site, const Grant& grant,
                                          const std::vector<GpuRef>& visible, FenceKind fence,
                                          const Process& process) {
  const VariableRequest request{.gpus = grant.gpus,
                                .visible = visible,
                                .fence = fence,
                                .driver_libraries = site.config.container_driver_libraries};
  std::vector<VariableChange> changes = variables_for(site.node, request, process);
  changes.push_back(grant.job ? hand_down_variable(site.node, grant) : VariableChange{kHandDownVariable, {}});
  return changes;
}

Result<void> shut_out(const Site& site, std::vector<Cgroup> cgroups) {
  constexpr int kRemovalAttempts = 25;
  constexpr useconds_t kRemovalPauseUs = 20'000;
  const auto remove = [](const Cgroup& cgroup) { return remove_cgroup(cgroup); };
  Result<void> outcome;
  for (const Cgroup& cgroup : cgroups) {
    if (remove(cgroup) || site.config.mode != Mode::enforce) continue;
    Result<void> closed = fence_in_place(cgroup, make_plan(site.node, {}));
    if (!closed && !remove(cgroup)) outcome = std::move(closed);
  }
  // The scheduler's last daemon may still be on its way out.
  for (int attempt = 0; attempt < kRemovalAttempts; ++attempt) {
    std::erase_if(cgroups, remove);
    if (cgroups.empty()) break;
    usleep(kRemovalPauseUs);
  }
  return outcome;
}

Result<void> clear_cgroup(const Cgroup& cgroup) {
  constexpr int64_t kTimeToDieMs = 5000;
  if (!base_name(cgroup.path).starts_with(kOwnCgroupPrefix)) return {};
  for (const int64_t deadline = monotonic_ms() + kTimeToDieMs; !remove_cgroup(cgroup); usleep(5000)) {
    if (monotonic_ms() > deadline) return fail("processes in the cgroup {} do not end", cgroup.path);
    const Result<Fd> directory = open_cgroup(cgroup);
    if (directory && write_existing("cgroup.kill", "1", directory->get())) continue;  // v2, since Linux 5.14
    const std::vector<pid_t> members = TRY(members_of(cgroup));
    for (const pid_t pid : members) kill(pid, SIGKILL);
  }
  return {};
}

}  // namespace gpufence
