// Whether the wrapper that this node is set to use would work.
#include "base/files.h"
#include "fence/service_client.h"
#include "schedulers/htcondor/config_files.h"
#include "schedulers/htcondor/tools.h"
#include "schedulers/in_place.h"

namespace gpufence::doctor {
namespace {

void check_htcondor(NodeHealth& health) {
  const std::optional<std::string> path = find_condor_config();
  if (!path) return;
  Verdicts verdicts(health, "condor-wrapper");
  Sources sources;
  const CondorConfig config = read_condor_config({*path}, sources);
  if (config.fault) verdicts.gap("HTCondor's settings: " + config.fault->as_error().message);
  const CondorValue wrapper = config.settings.get("USER_JOB_WRAPPER", "STARTER").value_or(CondorValue{});
  if (!wrapper.content.ends_with("/gpufence/condor-wrapper")) return;
  if (wrapper.certain && access(wrapper.content.c_str(), X_OK) != 0) {
    verdicts.fault(wrapper.place, fail_errno("HTCondor's jobs cannot start: {}", wrapper.content).message,
                   "see 'gpufence setup condor'");
  }
  const std::string launcher = text("{}/hook-launch", parent_path(wrapper.content));
  if (wrapper.certain && exists(wrapper.content) && access(launcher.c_str(), X_OK) != 0)
    verdicts.fault(wrapper.place, fail_errno("HTCondor's jobs cannot start: {}", launcher).message,
                   "install gpufence again");
  if (const Result<void> greeted = greet_service(); !greeted) {
    verdicts.fault(wrapper.place, "HTCondor's wrapper needs the service: " + greeted.error().message,
                   "see 'gpufence setup service'");
  }
  verdicts.unless_faulty("HTCondor wrapper");
}

}  // namespace
}  // namespace gpufence::doctor

constexpr gpufence::doctor::Adviser gpufence::kCondorAdviser{.check_adapters = doctor::check_htcondor};

gpufence::Result<void> gpufence::condor_check() {
  doctor::NodeHealth health;
  doctor::check_htcondor(health);
  return require_sound(health, fail("HTCondor's USER_JOB_WRAPPER is not gpufence's wrapper"));
}
