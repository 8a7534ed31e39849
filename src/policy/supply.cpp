#include "policy/supply.h"

namespace gpufence {

Supply supply_of(const Node& node, const std::vector<Hold>& holds) {
  Supply supply;
  for (const GpuRef& ref : node.smallest_parts(node.whole_gpus())) {
    supply.free.insert(node.address_of(ref));
    if (const std::optional<int>& numa = node[ref.gpu].numa_node)
      supply.numa_node[node.address_of(ref)] = *numa;
  }
  for (const Hold& hold : holds) {
    for (const std::string& address : hold.is_established() ? hold.gpus : Addresses()) {
      const std::optional<GpuRef> held = node.at_address(address);
      for (const std::string& part : held ? node.addresses_of(node.smallest_parts({*held})) : Addresses()) {
        supply.free.erase(part);
        if (hold.is_schedulers()) supply.in_use.insert(part);
      }
    }
  }
  return supply;
}

}  // namespace gpufence
