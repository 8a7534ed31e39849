// `doctor --node`: what a node health check wants to know.
#include "base/subprocess.h"
#include "base/text.h"
#include "doctor/advisers.h"
#include "doctor/doctor.h"
#include "doctor/whole_node.h"
#include "holds/guard_check.h"
#include "launch/inventory.h"
#include "launch/launch.h"
#include "node/discover.h"
#include "node/health.h"

namespace gpufence::doctor {
namespace {

void add_fault(NodeHealth& health, const char* id, const Error& error, std::string fix = "") {
  if (fix.empty()) fix = join(error.hints, "; ");
  health.findings.push_back({id, Severity::error, error.message, std::move(fix)});
}

void check_settings(NodeHealth& health) {
  const Result<Config> config = load_config();
  if (!config) return add_fault(health, "config-invalid", config.error(), "correct or remove that line");
  health.sound.push_back(text("mode {}", config->mode == Mode::enforce  ? "enforce"
                                         : config->mode == Mode::report ? "report"
                                                                        : "off"));
}

void check_adapters(NodeHealth& health) {
  for (const Adviser* adviser : advisers()) {
    if (adviser->check_adapters != nullptr) adviser->check_adapters(health);
  }
}

// Root's fences are cgroups, and so are the adapters'.
Result<FenceKind> foresee(const Node& node) {
  const Process self = TRY(this_process());
  const bool is_in_job = enclosing_job(self).has_value();
  return foresee_fence(make_plan(node, {}),
                       geteuid() == 0 && !is_in_job ? FenceChoice::cgroup : FenceChoice::automatic, self);
}

void check_gpus_and_fence(NodeHealth& health) {
  const Result<void> answering = require_answering_drivers();
  Result<Node> node = answering ? discover_node(Recall::nothing) : answering.error();
  if (!node)
    return add_fault(health, "gpu-unreadable", node.error(), "look in dmesg for the driver's errors");
  mark_faults(*node, find_lost_gpus(*node, node->whole_gpus()));
  for (const Error& error : unreadable_gpus(*node))
    add_fault(health, "gpu-unreadable", error, "look in dmesg for the driver's errors");
  check_whole_node(health, *node);
  health.sound.push_back(counted(node->gpus.size(), "GPU"));
  if (node->gpus.empty()) return;

  const Result<FenceKind> fence = foresee(*node);
  if (fence) {
    health.sound.push_back(*fence == FenceKind::env ? "no GPU open to fence"
                                                    : text("fence {}", name_of(*fence)));
    return;
  }
  const std::vector<std::string>& reasons = fence.error().hints;
  add_fault(health, "no-fence",
            fail("no fence can be set: {}", reasons.empty() ? fence.error().message : reasons[0]),
            join(reasons, "; "));
}

// No guard is no fault, unless --expect asks for one.
void describe_guard(NodeHealth& health) {
  const Result<Config> config = load_config();
  if (!config) return;
  const Result<void> guard = require_guard(*config);
  health.sound.push_back(guard ? "guard up" : text("no guard ({})", guard.error().message));
}

// A trial run, because a scheduler's files are often on a shared file system.
bool settings_can_be_read() {
  constexpr int kTimeLimitMs = 25'000;
  const auto read = []() -> Result<std::string> {
    NodeHealth unused;
    check_settings(unused);
    check_adapters(unused);
    return std::string();
  };
  const Result<std::string> answer = ask_child(read, kTimeLimitMs);
  return answer || answer.error().code != ETIMEDOUT;
}

}  // namespace

NodeHealth examine_node() {
  NodeHealth health;
  const bool can_read = settings_can_be_read();
  if (can_read) check_settings(health);
  check_gpus_and_fence(health);
  if (can_read) {
    check_adapters(health);
    describe_guard(health);
  } else {
    add_fault(health, "config-invalid",
              fail("a file of gpufence's or of a scheduler's settings gives no answer"),
              "look for a stuck file system");
  }
  return health;
}

}  // namespace gpufence::doctor
