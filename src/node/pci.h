// PCI addresses.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpufence {

std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function);
// The kernel's spelling of "0A:00.0", "0000:0a:00.0" or nvidia-smi's "00000000:0A:00.0".
std::optional<std::string> parse_pci_address(std::string_view input);

}  // namespace gpufence
