// Rules about HTCondor's execute nodes. A value that only the running daemon knows raises no alarm.
#include "base/text.h"
#include "lint/rule.h"
#include "schedulers/htcondor/config_files.h"

namespace gpufence::lint {
namespace {

CondorValue value_of(const CondorMacros& settings, std::string_view name, std::string_view daemon) {
  CondorValue value = settings.get(name, daemon).value_or(CondorValue{});
  value.content = lower(value.content);
  return value;
}

bool is_surely(const CondorValue& value, std::initializer_list<std::string_view> choices) {
  return value.certain && contains(choices, value.content);
}

}  // namespace

void condor_gpus_not_advertised(const Site& site, Report& report) {
  if (!site.condor) return;
  const auto startd = [&](std::string_view name) { return value_of(*site.condor, name, "STARTD"); };
  const CondorValue detect = startd("STARTD_DETECT_GPUS");
  if (is_surely(detect, {"", "false", "0", "true", "1"}) &&
      is_surely(startd("MACHINE_RESOURCE_GPUs"), {""}) &&
      is_surely(startd("MACHINE_RESOURCE_INVENTORY_GPUs"), {""})) {
    report.add(
        Severity::warning, detect.place,
        text("STARTD_DETECT_GPUS {}, so this node advertises no GPUs",
             is_surely(detect, {"true", "1"}) ? "takes arguments and refuses true" : "turns discovery off"),
        "remove this assignment, or add the line use feature : GPUs");
  }
  const CondorValue names = startd("MACHINE_RESOURCE_NAMES");
  if (names.certain && !names.content.empty() && !contains(condor_list(names.content), "gpus")) {
    report.add(Severity::warning, names.place,
               "MACHINE_RESOURCE_NAMES omits GPUs, so this node advertises no GPUs", "add GPUs to this list");
  }
}

void condor_hiding_off(const Site& site, Report& report) {
  if (!site.condor) return;
  const auto starter = [&](std::string_view name) { return value_of(*site.condor, name, "STARTER"); };
  const bool has_adapter = has_text(starter("USER_JOB_WRAPPER").content, "gpufence");
  if (const CondorValue hide = starter("STARTER_HIDE_GPU_DEVICES"); is_surely(hide, {"false", "0"})) {
    report.add_unless_fenced(has_adapter, hide.place,
                             "STARTER_HIDE_GPU_DEVICES is false: HTCondor hides no GPUs",
                             "remove this assignment");
  }
  if (const CondorValue cgroup = starter("BASE_CGROUP"); is_surely(cgroup, {""})) {
    report.add_unless_fenced(has_adapter, cgroup.place,
                             "BASE_CGROUP is empty: without a cgroup HTCondor hides no GPUs",
                             "remove this assignment");
  }
}

}  // namespace gpufence::lint
