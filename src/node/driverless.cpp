#include "node/driverless.h"

#include "base/files.h"
#include "base/text.h"

namespace gpufence {

std::vector<GpuCard> list_gpu_cards() {
  std::vector<GpuCard> cards;
  for (const std::string& address : names_in("/sys/bus/pci/devices").value_or({})) {
    const std::string folder = text("/sys/bus/pci/devices/{}/", address);
    const std::string vendor(trim(read_file(folder + "vendor").value_or("")));
    if (vendor != "0x10de" && vendor != "0x1002") continue;
    // A display controller, or a processing accelerator.
    const std::string kind = read_file(folder + "class").value_or("");
    if (!kind.starts_with("0x03") && !kind.starts_with("0x12")) continue;
    cards.push_back({address, vendor == "0x10de" ? Vendor::nvidia : Vendor::amd,
                     std::string(base_name(read_link(folder + "driver").value_or("")))});
  }
  return cards;
}

bool has_driverless_gpu() {
  const std::vector<GpuCard> cards = list_gpu_cards();
  // The link is there already while the driver sets the GPU up.
  return std::any_of(cards.begin(), cards.end(), [](const GpuCard& card) {
    return card.driver.empty() || card.driver == "nvidia" || card.driver == "amdgpu";
  });
}

}  // namespace gpufence
