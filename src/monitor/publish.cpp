#include "monitor/publish.h"

#include "base/json.h"
#include "node/driverless.h"

namespace gpufence {
namespace {

Json encode_nodes(const std::vector<DeviceNode>& nodes) {
  Json list = Json::array();
  for (const auto& [path, number] : nodes)
    list.push_back({{"path", path}, {"major", number.major_number}, {"minor", number.minor_number}});
  return list;
}

Json encode_gpu(const Gpu& gpu) {
  Json instances = Json::array();
  for (const MigInstance& mig : gpu.mig)
    instances.push_back({{"gi", mig.gpu_instance},
                         {"ci", mig.compute_instance},
                         {"uuid", mig.uuid},
                         {"nodes", encode_nodes(mig.nodes)}});
  return {{"runtime", gpu.runtime},           {"address", gpu.address},    {"uuid", gpu.uuid},
          {"nodes", encode_nodes(gpu.nodes)}, {"minor", gpu.nvidia_minor}, {"reachable", gpu.reachable},
          {"numa_node", gpu.numa_node},       {"mig", instances}};
}

}  // namespace

Result<void> publish_machine(const Site& site) {
  Json gpus = Json::array();
  for (const Gpu& gpu : site.node.gpus) gpus.push_back(encode_gpu(gpu));
  return site.ledger.beside().write("machine", {{"mode", site.config.mode},
                                                {"guard", site.config.guard},
                                                {"gpus_per_user", site.config.limits.gpus_per_user},
                                                {"time", site.config.limits.time_s},
                                                {"gpus", gpus},
                                                {"can_go_unfenced", can_go_unfenced(site.node)},
                                                {"mig_major", site.node.mig_major},
                                                {"displays", encode_nodes(site.node.displays)},
                                                {"strays", encode_nodes(site.node.strays)}});
}

Json encode_passes(const std::vector<Pass>& passes) {
  Json list = Json::array();
  for (const Pass& pass : passes)
    list.push_back({{"kind", pass.kind},
                    {"gpu", pass.gpu},
                    {"first", pass.first},
                    {"last", pass.last},
                    {"uid", pass.uid}});
  return list;
}

Result<void> publish_observed(const Ledger& ledger, const Observed& observed) {
  return ledger.beside().write("observed",
                               {{"passes", encode_passes(observed.passes)},
                                {"why_no_guard", observed.why_no_guard},
                                {"scheduler", observed.scheduler},
                                {"in_use", observed.in_use},
                                {"leased", observed.leased},
                                {"faulty", observed.faulty},
                                {"stale", observed.stale},
                                {"memory_size", observed.memory_size},
                                {"idle_seconds", observed.idle_seconds}},
                               0600);
}

}  // namespace gpufence
