// The description of a simulated node, read from JSON (docs/development/simulator.md has the format).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace gpufence::sim {

// A kind of card, with what a description may leave out.
struct Vendor {
  std::string_view name;
  std::string_view driver;
  std::string_view model;
  unsigned vendor_id;
  unsigned device_id;
  unsigned pci_class;
  unsigned memory_mib;
};

struct PciAddress {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned function = 0;

  std::string name() const;  // 0000:0a:00.0
};

struct MigInstance {
  unsigned gi = 0;
  unsigned ci = 0;
  unsigned memory_mib = 0;
  std::string profile;
  std::string uuid;
};

struct DrmMinors {
  unsigned card = 0;
  std::optional<unsigned> render;
};

struct Card {
  const Vendor* vendor = nullptr;
  PciAddress pci;
  std::string model;
  std::string driver;
  unsigned device_id = 0;
  unsigned numa_node = 0;
  unsigned memory_mib = 0;
  // The card's own nodes, then one pair for each further partition that it could have.
  std::vector<DrmMinors> drm;

  std::string uuid;                             // NVIDIA
  unsigned minor = 0;                           // NVIDIA
  std::optional<std::vector<MigInstance>> mig;  // NVIDIA, in MIG mode
  unsigned partitions = 1;                      // AMD

  bool is(std::string_view vendor_name) const { return vendor->name == vendor_name; }
};

struct NodeSpec {
  std::string name;
  std::string driver_version;  // empty for that of NVIDIA's libraries
  std::vector<Card> cards;     // in the order in which their drivers found them

  bool has(std::string_view vendor_name) const;
};

// Fills in what was left out, and refuses unknown keys and numbers that two cards share.
Result<NodeSpec> parse_node(const std::string& name, std::string_view content);
// A built-in node, or else the file at that path.
Result<NodeSpec> load_node(const std::string& name_or_path);

// One row for each: name and description.
std::vector<std::vector<std::string>> built_in_nodes();

}  // namespace gpufence::sim
