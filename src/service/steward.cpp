#include "service/steward.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "holds/admit.h"
#include "holds/machine.h"
#include "schedulers/witness.h"

namespace gpufence {
namespace {

constexpr int64_t kTickMs = 500;
constexpr int64_t kRoutineLookMs = 10'000;
// Nothing announces the end of a process that keeps a waiter from a GPU without holding it.
constexpr int64_t kRetryMs = 1000;

// Changes with the settings, with who sits at the screen, and when a driver or a scheduler starts.
std::string settings_stamp() {
  const std::string parts = text("{}/config.d", kConfigFolder);
  std::vector<std::string> paths{text("{}/config.toml", kConfigFolder), "/run/systemd/seats/seat0",
                                 "/proc/driver/nvidia/gpus", "/dev/dri"};
  for (const std::string& name : names_in(parts).value_or({})) paths.push_back(text("{}/{}", parts, name));
  for (std::string& path : daemon_starts()) paths.push_back(std::move(path));
  std::string stamp;
  for (const std::string& path : paths) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 || lstat(path.c_str(), &status) == 0)
      stamp += text("{} {} {} {}.{}\n", path, status.st_size, status.st_nlink, status.st_ctim.tv_sec,
                    status.st_ctim.tv_nsec);
  }
  return stamp;
}

}  // namespace

int64_t Steward::work(int64_t now) {
  if (now >= next_tick_) {
    next_tick_ = now + kTickMs;
    knows_settings();
    if (now % kRetryMs < kTickMs) queue_.has_news = tidies_ = true;
    if (now >= next_routine_look_ || time(nullptr) >= look_due_) ask_for_look(Occasion::routine);
  }
  const auto may_settle = [&] {
    return queue_.has_news && looks_done_ >= std::max(look_for_queue_, look_for_settings_);
  };
  if (may_settle()) log_failure("the queue", settle());
  if (next_look_ && looks_begun_ == looks_done_) start_look();
  return may_settle() ? now : next_tick_;
}

bool Steward::knows_settings() {
  if (std::string stamp = settings_stamp(); stamp != settings_stamp_) {
    settings_stamp_ = std::move(stamp);
    look_for_settings_ = ask_for_look(Occasion::start);
  }
  return looks_done_ >= look_for_settings_;
}

uint64_t Steward::ask_for_look(Occasion occasion) {
  next_look_ = std::max(occasion, next_look_.value_or(occasion));
  return looks_begun_ + 1;
}

void Steward::start_look() {
  const Occasion occasion = *std::exchange(next_look_, std::nullopt);
  if (occasion >= Occasion::routine) next_routine_look_ = monotonic_ms() + kRoutineLookMs;
  ++looks_begun_;
  const auto look = [&] {
    return execl(monitor_.c_str(), monitor_.c_str(), kOccasions[static_cast<size_t>(occasion)].data(),
                 nullptr) == 0;
  };
  children_.start(std::nullopt, look, [this](bool succeeded) {
    ++looks_done_;
    if (!succeeded) log_line(LOG_ERR, text("{} failed", monitor_));
    log_failure("the inventory", read_machine(site_));
    observed_ = read_observed(site_.ledger).value_or({});
    look_due_ =
        integer_in(member(site_.ledger.beside().read("due").value_or({}), "time")).value_or(INT64_MAX);
    queue_.has_news = true;
  });
}

// Nothing is closed to a process that may be computing until the monitor has looked, and given it a pass.
Result<void> Steward::settle() {
  const bool has_looked = std::exchange(look_for_queue_, 0) != 0;
  const auto must_look_first = [&] {
    if (!has_looked && may_be_in_use(site_.node)) look_for_queue_ = ask_for_look(Occasion::grant);
    return look_for_queue_ != 0;
  };
  queue_.has_news = false;
  std::vector<Hold> holds = TRY(site_.ledger.list()).holds;
  // Launches share a fence that is no lease's, and a child may be moving one in at this moment.
  if (children_.count() > 0 || !std::exchange(tidies_, false))
    std::erase_if(holds, [](const Hold& hold) { return !hold.is_established(); });

  for (const Hold& ended : endings.find(holds, queue_.processes())) {
    if (ended.is_established() && site_.config.guard == Guard::all && must_look_first()) return {};
    log_failure(text("cannot release {}", ended.record_name()), release(site_, ended.kind, ended.id, "exit"));
    std::erase(holds, ended);
    queue_.unlock(ended.gpus);
  }
  if (std::exchange(endings.found_leftovers, false)) look_due_ = 0;  // it may be stale
  // The monitor keeps the time, and a routine look would come too late for a short run.
  for (const Hold& hold : holds) {
    const bool is_short =
        hold.kind == kLease && hold.until != 0 && hold.until - hold.since <= 2 * kRoutineLookMs / 1000;
    if (is_short && look_due_ > hold.until + 10) look_due_ = 0;
  }
  Observed lasting = observed_;
  lasting.in_use = lasting.leased = {};
  if (!queue_.could_serve(holds, lasting) || !must_look_first())
    queue_.serve(holds, has_looked ? observed_ : lasting);
  return {};
}

}  // namespace gpufence
