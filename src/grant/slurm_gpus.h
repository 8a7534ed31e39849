// Slurm's numbers for GPUs. They are positions in slurmd's own list, which is neither PCI nor minor order.
#pragma once

#include "formats/slurm_node.h"
#include "grant/grant.h"

namespace gpufence {

// SLURM_CONF, else the first of the usual places that exists.
std::optional<std::string> find_slurm_conf(const Environment& environment);
// What Slurm may call this node.
std::vector<std::string> slurm_node_names(const Environment& environment);

class SlurmGpuList {
 public:
  SlurmGpuList(const Node& node, const SlurmNodeSetup& setup);
  // From the configuration that `environment` points to.
  static Result<SlurmGpuList> read(const Node& node, const Environment& environment);

  // Slurm's GPUs that are found on this node.
  std::vector<GpuRef> all() const;
  Result<GpuRef> at(SchedulerPosition position) const;
  // A list such as "0,2-3".
  Result<std::vector<GpuRef>> at_each(std::string_view positions) const;
  bool constrains_devices() const { return constrains_devices_; }

 private:
  struct Entry {
    std::optional<GpuRef> gpu;
    std::string file;  // for messages
  };
  std::vector<Entry> entries_;
  bool constrains_devices_;
};

}  // namespace gpufence
