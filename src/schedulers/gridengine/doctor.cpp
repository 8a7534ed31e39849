// Whether the shepherd_cmd that this node is set to use would work. Only qmaster knows which that is.
#include "base/files.h"
#include "schedulers/gridengine/lint.h"
#include "schedulers/gridengine/tools.h"
#include "schedulers/in_place.h"

namespace gpufence::gridengine {
namespace {

void check_adapter(doctor::NodeHealth& health) {
  if (!runs_here(Environment::current())) return;
  doctor::Verdicts verdicts(health, "gridengine-shepherd");
  const Result<std::string> global = ask_qconf({"-sconf"});
  if (!global) return verdicts.gap("Grid Engine's settings: " + global.error().message);
  // A host need not have settings of its own.
  Cluster cluster{parse_table(*global + ask_qconf({"-sconf", host_name()}).value_or(""), ""),
                  {},
                  GpuResources(load_config().value_or({}))};
  if (cluster.our_hook() == nullptr) return;
  const std::string hook = cluster.our_hook()->value();
  for (const std::string& program : {hook, text("{}/hook-launch", parent_path(hook))}) {
    if (access(program.c_str(), X_OK) == 0) continue;
    return verdicts.fault({}, fail_errno("Grid Engine's jobs cannot start: {}", program).message,
                          "install gpufence there, or remove shepherd_cmd with qconf -mconf");
  }
  cluster.attributes = parse_table(ask_qconf({"-sc"}).value_or(""), "");
  bool works = true;
  for (Finding& finding : check_cluster(cluster)) {
    finding.line = 0;
    works = works && finding.severity != Severity::error;
    health.findings.push_back(std::move(finding));
  }
  if (works) health.sound.emplace_back("Grid Engine's shepherd_cmd");
}

doctor::Remedy ask_for_gpu() {
  return {doctor::Actor::user, "ask for a GPU, by your site's name for that resource",
          "qsub -l gpu=1 COMMAND"};
}

}  // namespace

Result<void> check_setup() {
  doctor::NodeHealth health;
  check_adapter(health);
  return require_sound(health, fail("no sge_execd with gpufence's shepherd_cmd runs on this node"));
}

constexpr doctor::Adviser kAdviser{.check_adapters = check_adapter, .ask_for_gpu = ask_for_gpu};

}  // namespace gpufence::gridengine
