#include "node/driverless.h"

#include "base/files.h"
#include "base/text.h"

namespace gpufence {

bool has_driverless_gpu() {
  const std::vector<std::string> devices = names_in("/sys/bus/pci/devices").value_or({});
  return std::any_of(devices.begin(), devices.end(), [](const std::string& address) {
    const std::string folder = text("/sys/bus/pci/devices/{}/", address);
    // The link is there already while the driver sets the GPU up.
    const Result<std::string> driver = read_link(folder + "driver");
    if (driver && base_name(*driver) != "nvidia" && base_name(*driver) != "amdgpu") return false;
    const std::string vendor = read_file(folder + "vendor").value_or("");
    if (trim(vendor) != "0x10de" && trim(vendor) != "0x1002") return false;
    // A display controller, or a processing accelerator.
    const std::string kind = read_file(folder + "class").value_or("");
    return kind.starts_with("0x03") || kind.starts_with("0x12");
  });
}

}  // namespace gpufence
