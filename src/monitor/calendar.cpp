#include "monitor/calendar.h"

#include "base/files.h"
#include "base/log.h"
#include "holds/admit.h"
#include "holds/calendar.h"

namespace gpufence {
namespace {

Result<void> follow(const Site& site, const std::string& kind, int64_t now, int64_t& next_due) {
  const Ledger::Lock lock = TRY(site.ledger.lock());
  const Ledger::Listing calendar = TRY(read_calendar(kind, site.lasting));
  const Ledger::Listing in_force = TRY(site.ledger.list(kind));
  for (const Hold& hold : in_force.holds) {
    const bool is_over = hold.until != 0 && hold.until <= now;
    // One whose file is damaged stays in force.
    if (is_over || !exists(calendar_of(kind, site.lasting).path_of(hold.record_name())))
      TRY(release(site, kind, hold.id, is_over ? "its end" : kind == kDrain ? "resume" : "cancel"));
  }
  for (Hold entry : calendar.holds) {
    if (entry.until != 0 && entry.until <= now) {
      TRY(calendar_of(kind, site.lasting).remove(entry.record_name()));
      continue;
    }
    const int64_t due = entry.since > now ? entry.since : entry.until;
    if (due != 0) next_due = std::min(next_due, due);
    if (entry.since > now) continue;
    entry.since = 0;
    TRY(admit(site, {.hold = entry, .is_command = true}));
  }
  return {};
}

}  // namespace

int64_t follow_calendar(const Site& site, int64_t now) {
  int64_t next_due = INT64_MAX;
  for (const char* kind : {kReservation, kDrain})
    log_failure(text("the {}s", kind), follow(site, kind, now, next_due));
  return next_due;
}

}  // namespace gpufence
