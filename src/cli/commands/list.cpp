#include "base/json.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "launch/inventory.h"

namespace gpufence::cli {
namespace {

std::vector<GpuRef> shown(const Node& node, std::vector<GpuRef> refs, bool all) {
  std::erase_if(refs, [&](const GpuRef& ref) { return !all && !node.reaches(ref); });
  return refs;
}

std::vector<GpuRef> instances_of(const Node& node, const GpuRef& ref, bool all) {
  return node[ref.gpu].mig.empty() ? std::vector<GpuRef>() : shown(node, node.smallest_parts({ref}), all);
}

Json as_json(const Node& node, const GpuRef& ref, bool all) {
  const Gpu& gpu = node[ref.gpu];
  Json mig = Json::array();
  for (const GpuRef& part : instances_of(node, ref, all)) {
    const MigInstance& instance = gpu.mig[*part.mig];
    mig.push_back(Json{{"id", node.id_of(part)},
                       {"uuid", string_or_null(instance.uuid)},
                       {"model", string_or_null(instance.model)},
                       {"gpu_instance", instance.gpu_instance},
                       {"compute_instance", instance.compute_instance},
                       {"reachable", instance.reachable},
                       {"nodes", paths_of(instance.nodes)}});
  }
  const auto index = node.visible_index(ref.gpu);
  return Json{{"id", gpu.id()},
              {"index", index ? Json(value_of(*index)) : Json()},
              {"host_index", value_of(ref.gpu)},
              {"guarded", gpu.guarded},
              {"vendor", name_of(gpu.vendor)},
              {"uuid", string_or_null(gpu.uuid)},
              {"pci", string_or_null(gpu.pci)},
              {"model", gpu.model},
              {"nodes", paths_of(gpu.nodes)},
              {"mig", mig}};
}

std::string as_table(const Node& node, const std::vector<GpuRef>& refs, bool all) {
  std::vector<std::vector<std::string>> rows{{"INDEX", "ID", "PCI", "MODEL", "NODES (in /dev)"}};
  for (const GpuRef& ref : refs) {
    const Gpu& gpu = node[ref.gpu];
    const auto index = node.visible_index(ref.gpu);
    rows.push_back({index ? std::to_string(value_of(*index)) : "-", short_id(gpu.id()), gpu.pci, gpu.model,
                    join(paths_of(gpu.nodes, "/dev/"), " ")});
    for (const GpuRef& part : instances_of(node, ref, all)) {
      const MigInstance& instance = gpu.mig[*part.mig];
      const size_t profile = instance.model.find("MIG ");
      rows.push_back({instance.reachable ? "" : "-", short_id(node.id_of(part)), "",
                      profile == std::string::npos ? "MIG" : instance.model.substr(profile),
                      join(paths_of(instance.nodes, "/dev/"), " ")});
    }
  }
  return format_table(rows);
}

Result<int> list(const Arguments& arguments) {
  const Inventory inventory = TRY(take_full_inventory(true));
  const Node& node = inventory.node;
  const bool all = arguments.has("all");
  const std::vector<GpuRef> refs = shown(node, node.whole_gpus(), all);
  if (arguments.has(kJson.name)) {
    Json gpus = Json::array();
    for (const GpuRef& ref : refs) gpus.push_back(as_json(node, ref, all));
    TRY(print_json(json_document({{"gpus", gpus}})));
  } else if (!refs.empty()) {
    TRY(print(as_table(node, refs, all)));
  } else {
    report(node.gpus.empty()
               ? fail("this machine has no GPU")
               : fail("this shell can reach no GPU; --all lists the machine's {}", node.gpus.size()));
  }
  for (const Error& problem : inventory.problems) report(problem);
  return unreadable_gpus(node).empty() ? 0 : kFoundProblem;
}

}  // namespace

const Command& list_command() {
  static const Command kCommand{
      "list",
      Purpose::inspect,
      "List the GPUs that this shell can reach",
      nullptr,
      {{"all", 0, nullptr, "also those out of reach, which have no index"}, kJson},
      "The index is the position among the reachable GPUs, in PCI order, as in nvidia-smi.\n"
      "A GPU that only the guard closes keeps its index here, though nvidia-smi leaves it out.\n"
      "The exit status is 1 where a GPU's description could not be read.",
      list,
      {{"gpufence list", "the GPUs that --gpu-ids can name here"},
       {"gpufence list --all --json", "every GPU, for a script"}}};
  return kCommand;
}

}  // namespace gpufence::cli
