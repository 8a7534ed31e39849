#include "node/pci.h"

#include "base/format.h"
#include "base/text.h"

namespace gpufence {

std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  return text("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

std::optional<std::string> parse_pci_address(std::string_view input) {
  const auto parts = split(input, ':');
  const auto slot = cut(parts.back(), '.');
  if (parts.size() < 2 || parts.size() > 3 || !slot) return std::nullopt;
  const auto domain = parse_number<unsigned>(parts.size() == 3 ? parts[0] : "0", 16);
  const auto bus = parse_number<uint8_t>(parts[parts.size() - 2], 16);
  const auto device = parse_number<uint8_t>(slot->first, 16);
  const auto function = parse_number<uint8_t>(slot->second, 16);
  if (!domain || !bus || !device || !function || *device > 31 || *function > 7) return std::nullopt;
  return pci_address(*domain, *bus, *device, *function);
}

}  // namespace gpufence
