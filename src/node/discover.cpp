#include "node/discover.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "node/vendors.h"

namespace gpufence {
namespace {

constexpr std::array kVendors{add_nvidia_gpus, add_amd_gpus, add_remaining_drm_gpus};

// These reach their GPU through nodes that no plan closes, so a fence would only seem to hold.
Result<void> require_known_platform(const std::string& root) {
  constexpr std::array<std::pair<const char*, const char*>, 3> kForeignNodes{
      {{"/dev/dxg", "WSL2"}, {"/dev/nvgpu", "a Jetson"}, {"/dev/nvhost-gpu", "a Jetson"}}};
  for (const auto& [path, platform] : kForeignNodes) {
    if (!exists(root + path)) continue;
    return fail("this is {}, which gpufence does not support", platform)
        .hint(text("programs reach its GPU through {}, which no fence closes", path))
        .hint("run the command without gpufence");
  }
  return {};
}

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

Result<Node> read_inventory(const std::string& root, Recall recall) {
  TRY(require_known_platform(root));
  Discovery discovery{root, recall};
  discovery.drm = TRY(read_drm_devices(root));
  for (const auto add_gpus : kVendors) TRY(add_gpus(discovery));
  std::stable_sort(discovery.node.gpus.begin(), discovery.node.gpus.end(), in_pci_order);
  make_addresses_unique(discovery.node.gpus);
  return std::move(discovery.node);
}

void read_numa_nodes(Node& node) {
  for (Gpu& gpu : node.gpus)
    gpu.numa_node = parse_number<int>(trim(read_file(gpu.sysfs + "/numa_node").value_or("")));
}

}  // namespace gpufence
