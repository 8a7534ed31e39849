// gpufence-monitor does, once and as root, all that needs no user's request: it reads the settings and the
// inventory, looks at who computes, raises or lifts the guard, begins and ends reservations, and ends runs
// that are past a limit.
//
//   gpufence-monitor [grant | routine | asked | start]    for the service; with no word, for an adapter
//   gpufence-monitor lift                                 lifts the guard, and does nothing else
#include <sys/file.h>

#include "base/files.h"
#include "base/text.h"
#include "holds/adapters.h"
#include "holds/guard.h"
#include "holds/guard_table.h"
#include "monitor/calendar.h"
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

Result<void> run(Occasion occasion) {
  Site site{.config = TRY(read_settings(occasion))};
  // One look at a time, so that an older one never replaces a newer.
  TRY(make_directories(kRunFolder, 0755));
  const Fd lock = TRY(open_file(text("{}/monitor.lock", kRunFolder), O_RDWR | O_CREAT | O_NOFOLLOW));
  if (flock(lock.get(), LOCK_EX) != 0) return fail_errno("cannot wait for another monitor");

  site.node = TRY(discover_node());
  read_numa_nodes(site.node);
  TRY(publish_machine(site));
  publish_uuids(site.node);
  Observed observed = TRY(look(site, read_observed(site.ledger).value_or({}), occasion));
  TRY(publish_observed(site.ledger, observed));
  // The adapter may have the ledger's lock, and has the guard follow by itself.
  if (occasion == Occasion::adapter) return {};
  log_failure("the guard", keep_guard(site, occasion));
  observed.next_due = follow_calendar(site, time(nullptr));
  return observed.next_due == 0 ? Result<void>() : publish_observed(site.ledger, observed);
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
