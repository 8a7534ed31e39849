// gpufence-monitor does, once and as root, all that needs no user's request: it reads the settings and the
// inventory, looks at who computes, raises or lifts the guard, begins and ends reservations, and ends runs
// that are past a limit.
//
//   gpufence-monitor [grant | routine | asked | start]    for the service; with no word, for an adapter
//   gpufence-monitor lift                                 lifts the guard, and does nothing else
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "holds/adapters.h"
#include "holds/guard.h"
#include "holds/guard_table.h"
#include "monitor/calendar.h"
#include "monitor/limits.h"
#include "monitor/look.h"
#include "monitor/publish.h"
#include "monitor/raise_guard.h"
#include "node/discover.h"
#include "node/driverless.h"
#include "node/guard_notice.h"

namespace gpufence {
namespace {

Result<Config> read_settings(Occasion occasion) {
  const LastGoodConfig settings =
      occasion == Occasion::start ? read_adapter_settings() : load_last_good_config();
  // Before all else, since a sick driver may hold up the rest.
  if (occasion != Occasion::adapter && !wants_guard(settings.config) && read_guard_notice())
    TRY(lift_guard(Ledger()));
  return settings.config;
}

Result<void> keep_guard(const Site& site, Occasion occasion) {
  const bool is_up = read_guard_notice().has_value();
  const bool may_raise =
      occasion != Occasion::adapter && wants_guard(site.config) && !can_go_unfenced(site.node);
  return may_raise && (!is_up || occasion == Occasion::start) ? raise_guard(site) : follow_ledger(site);
}

// One look at a time, so that an older one never replaces a newer. A child that hangs in a driver would
// inherit an flock. The ledger's lock is not taken meanwhile, since an adapter may have that while it waits
// for a look.
Result<void> look_alone(Site& site, Occasion occasion) {
  TRY(make_directories(kRunFolder, 0755));
  const Fd lock = TRY(open_file(text("{}/monitor.lock", kRunFolder), O_RDWR | O_CREAT | O_NOFOLLOW));
  if (lockf(lock.get(), F_LOCK, 0) != 0) return fail_errno("cannot wait for another monitor");
  site.node = TRY(discover_node());
  read_numa_nodes(site.node);
  TRY(publish_machine(site));
  publish_uuids(site.node);
  return publish_observed(site.ledger, TRY(look(site, read_observed(site.ledger).value_or({}), occasion)));
}

Result<void> run(Occasion occasion) {
  Site site{.config = TRY(read_settings(occasion))};
  TRY(look_alone(site, occasion));
  // The adapter has the guard follow by itself.
  if (occasion == Occasion::adapter) return {};
  log_failure("the guard", keep_guard(site, occasion));
  const int64_t calendar_due = follow_calendar(site, time(nullptr));
  const int64_t limits_due = TRY(enforce_limits(site, time(nullptr)));
  return site.ledger.beside().write("due", {{"time", std::min(calendar_due, limits_due)}});
}

Result<void> run(std::string_view word) {
  if (geteuid() != 0) return fail("that needs root");
  if (word == "lift") return lift_guard(Ledger());
  const auto* known = std::find(kOccasions.begin(), kOccasions.end(), word);
  if (known == kOccasions.end()) return fail("this program is private to gpufence's service");
  return run(static_cast<Occasion>(known - kOccasions.begin()));
}

}  // namespace
}  // namespace gpufence

int main(int argc, char** argv) {
  const gpufence::Result<void> done = gpufence::run(argc > 1 ? argv[1] : "");
  gpufence::log_failure("the monitor", done);
  if (!done)
    static_cast<void>(gpufence::write_all(STDERR_FILENO, "gpufence: " + done.error().describe() + "\n"));
  return done ? 0 : 2;
}
