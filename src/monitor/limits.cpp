#include "monitor/limits.h"

#include <csignal>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "holds/admit.h"
#include "holds/ending.h"
#include "monitor/figures.h"
#include "policy/limits.h"

namespace gpufence {
namespace {

// What has been said and sent to each lease, by its id, in /run/gpufence.
constexpr const char* kProgressName = "limits";

// The hold says why before the first signal, so that the history does too.
Result<void> note_end(const Site& site, Hold& lease, const std::string& ended_by) {
  const Ledger::Lock lock = TRY(site.ledger.lock());
  lease = TRY(site.ledger.find(kLease, lease.id)).value_or(lease);
  if (lease.ended_by.empty()) lease.ended_by = ended_by;
  TRY(admit(site, {.hold = lease, .is_command = true}));
  return {};
}

// Returns when it is next due.
Result<int64_t> follow(const Site& site, Hold lease, const RunFigures& figures, int64_t now, Json& progress) {
  if (lease.ended_by.empty()) {
    Warnings given{number_at(progress, "time"), number_at(progress, "idle"), number_at(progress, "memory")};
    const LimitVerdict verdict = judge_run(lease, figures, site.config.limits, now, given);
    progress = {{"time", given.time}, {"idle", given.idle}, {"memory", given.memory}};
    for (const std::string& warning : verdict.warnings) tell_owner(lease, warning);
    if (verdict.ended_by.empty()) return verdict.next_due;
    TRY(note_end(site, lease, verdict.ended_by));
  }
  const int64_t asked = number_at(progress, "asked_to_end");
  const int64_t kill_at = (asked != 0 ? asked : now) + kGraceMs / 1000;
  if (asked == 0) {
    const auto who = after_prefix(lease.ended_by, "cancel by ");
    tell_owner(lease, who ? text("run {} was cancelled by {}", lease.id, *who)
                          : text("run {} is being ended by {}", lease.id, lease.ended_by));
    log_line(LOG_INFO, text("ending run {} of uid {} by {}", lease.id, lease.uid, lease.ended_by));
    progress["asked_to_end"] = now;
  }
  if (asked == 0 || now >= kill_at) TRY(signal_processes({lease}, asked == 0 ? SIGTERM : SIGKILL));
  return std::max(kill_at, now + 1);
}

}  // namespace

Result<int64_t> enforce_limits(const Site& site, int64_t now) {
  const Ledger::Listing leases = TRY(site.ledger.list(kLease));
  const auto may_be_ended = [&](const Hold& lease) {
    return lease.until != 0 || lease.memory != 0 || !lease.ended_by.empty() || site.config.limits.idle_s;
  };
  if (std::none_of(leases.holds.begin(), leases.holds.end(), may_be_ended)) return INT64_MAX;

  const Json earlier = member(site.ledger.beside().read(kProgressName).value_or({}), "leases");
  monitor::Figures figures = monitor::read_figures(site.node, site.ledger).value_or({});
  Json progress = Json::object();
  int64_t next_due = INT64_MAX;
  for (const Hold& lease : leases.holds) {
    const auto& use = figures.uses[lease.record_name()];
    progress[lease.id] = member(earlier, lease.id);
    const Result<int64_t> due = follow(site, lease, {use.idle_since, use.memory}, now, progress[lease.id]);
    if (!due && due.error().code != ESRCH) log_error("run " + lease.id, due.error());
    next_due = std::min(next_due, due ? *due : now + 1);
  }
  TRY(site.ledger.beside().write(kProgressName, {{"leases", progress}}));
  return next_due;
}

}  // namespace gpufence
