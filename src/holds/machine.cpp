#include "holds/machine.h"

#include "base/json.h"

namespace gpufence {
namespace {

template <typename T>
std::optional<T> optional_at(const Json& record, std::string_view key) {
  const std::optional<int64_t> number = integer_in(member(record, key));
  return number ? std::optional(static_cast<T>(*number)) : std::nullopt;
}

uint32_t small_at(const Json& record, std::string_view key) {
  return static_cast<uint32_t>(number_at(record, key));
}

std::vector<DeviceNode> nodes_at(const Json& record, std::string_view key) {
  std::vector<DeviceNode> nodes;
  for (const Json& node : member(record, key))
    nodes.push_back({text_at(node, "path"), {small_at(node, "major"), small_at(node, "minor")}});
  return nodes;
}

}  // namespace

Result<void> read_machine(Site& site) {
  const Json record = TRY(site.ledger.beside().read("machine"));
  site.config = {
      .mode = static_cast<Mode>(number_at(record, "mode")),
      .guard = static_cast<Guard>(number_at(record, "guard")),
      .limits = {optional_at<size_t>(record, "gpus_per_user"), optional_at<int64_t>(record, "time")}};
  site.node = {{},
               optional_at<uint32_t>(record, "mig_major"),
               nodes_at(record, "displays"),
               nodes_at(record, "strays")};
  site.can_go_unfenced = is_true_at(record, "can_go_unfenced");
  for (const Json& entry : member(record, "gpus")) {
    Gpu& gpu = site.node.gpus.emplace_back(Gpu{.runtime = static_cast<Runtime>(number_at(entry, "runtime")),
                                               .address = text_at(entry, "address"),
                                               .uuid = text_at(entry, "uuid"),
                                               .nodes = nodes_at(entry, "nodes"),
                                               .nvidia_minor = optional_at<NvidiaMinor>(entry, "minor"),
                                               .reachable = is_true_at(entry, "reachable"),
                                               .numa_node = optional_at<int>(entry, "numa_node")});
    for (const Json& mig : member(entry, "mig"))
      gpu.mig.push_back(
          {small_at(mig, "gi"), small_at(mig, "ci"), text_at(mig, "uuid"), "", nodes_at(mig, "nodes")});
  }
  return {};
}

}  // namespace gpufence
