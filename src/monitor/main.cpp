// gpufence-monitor: takes one look at the machine for the service or an adapter, as root, and exits. It takes
// no request and no argument.
#include <sys/file.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "formats/last_good_config.h"
#include "monitor/look.h"
#include "node/discover.h"
#include "node/guard_notice.h"

namespace gpufence {
namespace {

Result<void> run() {
  const Ledger ledger;
  // One look at a time, so that an older one never replaces a newer.
  TRY(make_directories(kRunFolder, 0755));
  const Fd lock = TRY(open_file(text("{}/monitor.lock", kRunFolder), O_RDWR | O_CREAT | O_NOFOLLOW));
  if (flock(lock.get(), LOCK_EX) != 0) return fail_errno("cannot wait for another monitor");

  const Site site{TRY(discover_node()), load_last_good_config().config, ledger};
  publish_uuids(site.node);
  const Observed observed = TRY(look(site, read_observed(ledger).value_or({})));
  Json passes = Json::array();
  for (const Pass& pass : observed.passes) {
    passes.push_back({{"kind", static_cast<int>(pass.kind)},
                      {"gpu", pass.gpu},
                      {"first", pass.first},
                      {"last", pass.last},
                      {"uid", pass.uid}});
  }
  return ledger.beside().write("observed",
                               {{"passes", passes},
                                {"why_no_guard", observed.why_no_guard},
                                {"scheduler", observed.scheduler},
                                {"in_use", observed.in_use},
                                {"leased", observed.leased},
                                {"faulty", observed.faulty}},
                               0600);
}

}  // namespace
}  // namespace gpufence

int main() {
  const gpufence::Result<void> looked = gpufence::run();
  gpufence::log_failure("the monitor", looked);
  if (!looked)
    static_cast<void>(gpufence::write_all(STDERR_FILENO, "gpufence: " + looked.error().describe() + "\n"));
  return looked ? 0 : 1;
}
