#include "node/discover.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "node/vendors.h"

namespace gpufence {
namespace {

constexpr std::array kVendors{add_nvidia_gpus, add_amd_gpus, add_remaining_drm_gpus};

// A longer domain is a larger one; GPUs that are not on PCI come last.
bool in_pci_order(const Gpu& a, const Gpu& b) {
  return std::tuple(a.pci.empty(), a.pci.size(), std::string_view(a.pci)) <
         std::tuple(b.pci.empty(), b.pci.size(), std::string_view(b.pci));
}

void make_addresses_unique(std::vector<Gpu>& sorted) {
  size_t repeats = 0;
  for (size_t i = 0; i < sorted.size(); ++i) {
    Gpu& gpu = sorted[i];
    if (gpu.pci.empty()) continue;
    repeats = i > 0 && sorted[i - 1].pci == gpu.pci ? repeats + 1 : 0;
    gpu.address = repeats == 0 ? gpu.pci : text("{}+{}", gpu.pci, repeats);
  }
}

}  // namespace

Result<Node> read_inventory(const std::string& root) {
  Discovery discovery{root};
  discovery.drm = TRY(read_drm_devices(root));
  for (const auto add_gpus : kVendors) TRY(add_gpus(discovery));
  std::stable_sort(discovery.node.gpus.begin(), discovery.node.gpus.end(), in_pci_order);
  make_addresses_unique(discovery.node.gpus);
  return std::move(discovery.node);
}

Result<Node> discover_node() {
  Node node = TRY(read_inventory());
  mark_reachable(node);
  return node;
}

}  // namespace gpufence
