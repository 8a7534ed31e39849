// Whether the hook that this node is set to use would work.
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "schedulers/in_place.h"
#include "schedulers/pbs/grant.h"
#include "schedulers/pbs/tools.h"

namespace gpufence::doctor {
namespace {

constexpr const char* kDisabled = "PBS hook disabled";

void check_hook_settings(const std::string& path, std::string_view settings, Verdicts& verdicts) {
  const std::string fix = "run the lines that 'gpufence setup pbs' prints on the server";
  const auto events = split(field(settings, "event", '=').value_or(""), ',');
  for (const char* event :
       {"execjob_launch", "execjob_attach", "execjob_end", "execjob_abort", "exechost_startup"}) {
    if (!contains(events, event))
      return verdicts.fault({path}, text("the PBS hook does not run at {}", event), fix);
  }
  const auto order_in = [](std::string_view hook) {
    return parse_number<int>(field(hook, "order", '=').value_or("1")).value_or(1);
  };
  const Result<std::string> stock = read_file(path_in(folder_of(path), "pbs_cgroups.HK"));
  if (stock && field(*stock, "enabled", '=') != "false" && order_in(settings) <= order_in(*stock))
    verdicts.fault({path}, "the stock cgroups hook runs after gpufence's, and moves jobs out of their fence",
                   fix);
}

void check_pbs(NodeHealth& health) {
  const std::string hook =
      find_pbs_mom_home(Environment::current()).value_or("") + "/mom_priv/hooks/gpufence";
  if (is_absent(hook + ".HK")) return;
  Verdicts verdicts(health, "pbs-hook");
  const Result<std::string> settings = read_file(hook + ".HK");
  if (!settings) return verdicts.gap("the PBS hook: " + settings.error().message);
  if (field(*settings, "enabled", '=') == "false") return verdicts.unless_faulty(kDisabled);
  check_hook_settings(hook + ".HK", *settings, verdicts);
  const std::string script = read_file(hook + ".PY").value_or("");
  const std::string helper =
      string_in(parse_json(field(script, "HELPER", '=').value_or("")).value_or({})).value_or("its helper");
  if (access(helper.c_str(), X_OK) != 0)
    verdicts.fault({hook + ".PY"}, fail_errno("the PBS hook cannot run {}", helper).message,
                   "install gpufence there");
  verdicts.unless_faulty("PBS hook");
}

}  // namespace
}  // namespace gpufence::doctor

constexpr gpufence::doctor::Adviser gpufence::kPbsAdviser{
    .check_adapters = doctor::check_pbs,
    .where_to_allow_devices = "under PBS, in devices.allow of the cgroups hook"};

gpufence::Result<void> gpufence::pbs_check() {
  doctor::NodeHealth health;
  doctor::check_pbs(health);
  if (contains(health.sound, doctor::kDisabled))
    return fail("the PBS hook is disabled").hint("on the server: qmgr -c 'set hook gpufence enabled = true'");
  return require_sound(health, fail("PBS has sent this node no hook called gpufence"));
}
