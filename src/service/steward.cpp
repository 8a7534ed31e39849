#include "service/steward.h"

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/last_good_config.h"
#include "holds/admit.h"
#include "holds/guard.h"
#include "holds/guard_table.h"
#include "node/discover.h"
#include "node/driverless.h"
#include "node/guard_notice.h"

namespace gpufence {
namespace {

constexpr int64_t kTickMs = 1000;
constexpr int64_t kRoutineLookMs = 10'000;

}  // namespace

int64_t Steward::work(int64_t now) {
  if (now >= next_tick_) {
    next_tick_ = now + kTickMs;
    queue_.has_news = tidies_ = true;
    follow_settings();
  }
  // A driver may load at any moment, and an empty inventory costs next to nothing.
  if (now >= next_routine_look_) {
    next_routine_look_ = now + (site_.node.gpus.empty() && has_driverless_gpu() ? kTickMs : kRoutineLookMs);
    after_next_look([this] { read_inventory_again(); });
  }
  if (queue_.has_news && !awaits_look_ && is_ready_) log_failure("the queue", settle(false));
  if (!next_look_.empty() && !is_looking_) start_look();
  return queue_.has_news && !awaits_look_ && is_ready_ ? now : next_tick_;
}

void Steward::follow_settings() {
  LastGoodConfig settings = load_last_good_config();
  std::vector<std::string> faults;
  for (const Error& fault : settings.faults) {
    if (!contains(faults_, faults.emplace_back(fault.message))) log_error("settings", fault);
  }
  faults_ = std::move(faults);
  if (settings.config == site_.config) return;
  site_.config = std::move(settings.config);
  next_routine_look_ = 0;
  // Raising it waits for the monitor, which may hang on a sick driver. Lifting it must not.
  if (!wants_guard(site_.config)) keep_guard();
}

void Steward::read_inventory_again() {
  Result<Node> node = read_inventory("", Recall::roots);
  if (!node) return log_error("the inventory", node.error());
  site_.node = node.take();
  for (Gpu& gpu : site_.node.gpus)
    gpu.numa_node = parse_number<int>(trim(read_file(gpu.sysfs + "/numa_node").value_or("")));
  keep_guard();
  is_ready_ = true;
}

void Steward::keep_guard() {
  const bool is_up = exists(site_.ledger.beside().path_of(kGuardNoticeName));
  if (!wants_guard(site_.config) || (!is_up && can_go_unfenced(site_.node))) {
    if (is_up) log_failure("cannot lift the guard", lift_guard(site_.ledger));
  } else if (is_up && has_raised_guard_) {
    log_failure("the guard", follow_ledger(site_));
  } else {
    const Result<void> raised = raise_guard(site_, monitor_);
    log_failure("cannot raise the guard", raised);
    has_raised_guard_ = static_cast<bool>(raised);
  }
}

void Steward::after_next_look(std::function<void()> then) {
  next_look_.push_back(std::move(then));
}

void Steward::start_look() {
  is_looking_ = true;
  const auto look = [this] { return execl(monitor_.c_str(), monitor_.c_str(), nullptr) == 0; };
  children_.start(std::nullopt, look, [this, thens = std::exchange(next_look_, {})](bool succeeded) {
    is_looking_ = false;
    if (!succeeded) log_line(LOG_ERR, text("{} failed", monitor_));
    observed_ = read_observed(site_.ledger).value_or({});
    for (const std::function<void()>& then : thens) then();
  });
}

void Steward::notice(int descriptor) {
  endings_.forget(descriptor);
  queue_.has_news = true;
}

// Nothing is closed to a process that may be computing until the monitor has looked, and given it a pass.
Result<void> Steward::settle(bool has_just_looked) {
  awaits_look_ = queue_.has_news = false;
  std::vector<Hold> holds = TRY(site_.ledger.list()).holds;
  // Launches share a fence that is no lease's, and a child may be moving one in at this moment.
  const bool tidies = tidies_ && children_.count() == 0;
  if (!tidies) std::erase_if(holds, [](const Hold& hold) { return !hold.is_established(); });
  tidies_ = tidies_ && !tidies;

  const auto must_look = [&] { return !has_just_looked && may_be_in_use(site_.node); };
  const auto look_first = [&]() -> Result<void> {
    awaits_look_ = true;
    after_next_look([this] { log_failure("the queue", settle(true)); });
    return {};
  };
  for (const Hold& ended : endings_.find(holds, queue_.processes())) {
    if (ended.is_established() && site_.config.guard == Guard::all && must_look()) return look_first();
    log_failure(text("cannot release {} {}", ended.kind, ended.id),
                release(site_, ended.kind, ended.id, "exit"));
    if (ended.kind == kLease) queue_.unlock(ended);
    std::erase(holds, ended);
  }
  if (!has_just_looked && queue_.could_serve(holds) && must_look()) return look_first();
  queue_.serve(holds, has_just_looked ? observed_ : Observed{.faulty = observed_.faulty});
  return {};
}

}  // namespace gpufence
