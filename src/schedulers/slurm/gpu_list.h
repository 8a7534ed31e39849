// Slurm's numbers for GPUs. They are positions in slurmd's own list, which is neither PCI nor minor order.
#pragma once

#include "schedulers/jobs.h"
#include "schedulers/slurm/node_setup.h"

namespace gpufence {

// SLURM_CONF unless it is empty, else the first of the usual places that exists.
std::optional<std::string> find_slurm_conf(const Environment& environment);
// What Slurm may call this node.
std::vector<std::string> slurm_node_names(const Environment& environment);
// Lowest first.
void sort_job_ids(std::vector<std::string>& ids);
// The adapters hand out GPUs in this order, so that the mask is 0,1,2 as it is under ConstrainDevices.
std::vector<GpuRef> in_pci_order(std::vector<GpuRef> refs);

class SlurmGpuList {
 public:
  SlurmGpuList(const Node& node, const SlurmNodeSetup& setup);
  // From the configuration that `environment` points to.
  static Result<SlurmGpuList> read(const Node& node, const Environment& environment);

  // Slurm's GPUs that are found on this node.
  std::vector<GpuRef> all() const;
  Result<GpuRef> at(SchedulerPosition position) const;
  // A list such as "0,2-3", or an empty one.
  Result<std::vector<GpuRef>> at_each(std::string_view positions) const;
  bool constrains_devices() const { return constrains_devices_; }
  bool assigns_gpus() const { return assigns_gpus_; }

 private:
  struct Entry {
    std::optional<GpuRef> gpu;
    std::string file;  // for messages
  };
  void keep_counted(const Node& node, const std::vector<GpuCount>& counts);

  std::vector<Entry> entries_;
  std::optional<Error> doubt_;  // why no position can be trusted
  bool constrains_devices_;
  bool assigns_gpus_;
};

}  // namespace gpufence
