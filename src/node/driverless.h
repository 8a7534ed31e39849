// GPUs that the inventory cannot show yet.
#pragma once

#include "node/node.h"

namespace gpufence {

struct GpuCard {
  std::string address;
  Vendor vendor;
  std::string driver;  // the one that is bound to it; may be empty
};

// NVIDIA's and AMD's, as the PCI bus lists them.
std::vector<GpuCard> list_gpu_cards();

// For a node whose inventory is empty: whether the PCI bus has an NVIDIA or AMD GPU that its driver has yet
// to set up. One that another driver has taken, such as vfio-pci for a virtual machine, does not count.
bool has_driverless_gpu();

// Whether a job needs no fence here: the node has no GPU, and none that awaits its driver.
inline bool can_go_unfenced(const Node& node) {
  return node.gpus.empty() && !has_driverless_gpu();
}

}  // namespace gpufence
