#include "holds/guard_check.h"

#include "fence/bpf.h"
#include "formats/setting_names.h"
#include "holds/observed.h"
#include "node/guard_notice.h"
#include "process/cgroups.h"

namespace gpufence {

Result<void> require_guard(const Config& config) {
  if (config.mode != Mode::enforce)
    return fail("the mode is \"{}\"", name_of(config.mode)).hint(how_to_enforce());
  if (config.guard == Guard::off)
    return fail("guard is \"off\"").hint(text("set guard = \"held\" in {}/config.toml", kConfigFolder));
  if (!read_guard_notice()) return fail("the service has not raised it").hint("see 'gpufence setup service'");
  const Result<Fd> top = geteuid() == 0 ? open_cgroup({CgroupVersion::v2, "/"}) : Error{};
  if (top && TRY(programs_named(top->get(), kGuardProgramName)).empty())
    return fail("something has detached its program").hint("restart the service");
  if (const Result<Observed> observed = read_observed(Ledger()); observed && !observed->why_no_guard.empty())
    return fail("it closes nothing for now: {}", observed->why_no_guard);
  return {};
}

}  // namespace gpufence
