// Slurm's numbers for GPUs. They are positions in slurmd's own list, which is neither PCI nor minor order.
//
// A number has two readings. ConstrainDevices goes by the device file at that position. A job that nothing
// fences hands the same number to CUDA, which counts in PCI order.
#pragma once

#include "holds/ledger.h"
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
  // The number of each of `gpus`, which are among all().
  std::vector<unsigned> positions_of(const std::vector<GpuRef>& gpus) const;

  // Whether the numbers go by CUDA's reading, and that differs from the files'.
  bool departs_from_files() const { return !by_files_.empty(); }
  // Where the files hold although Slurm enforces nothing: a number that gives an unfenced job another GPU.
  struct Ambiguity {
    SchedulerPosition position;
    GpuRef by_file, by_cuda;
  };
  const std::optional<Ambiguity>& ambiguity() const { return ambiguity_; }

  // Keeps the meaning that a running job's numbers had when it started. The number that would otherwise mean
  // one of its GPUs gets the GPU that the job leaves free, so no two numbers ever mean one GPU.
  void keep_numbers_of(const Node& node, const Hold& hold);

  // `gpus`, checked against what ConstrainDevices has left open to a caller in the job's cgroup. Where the
  // two disagree, Slurm is right: the result is what it left open, or an error if that is another number of
  // GPUs.
  Result<std::vector<GpuRef>> as_constrained(const Node& node, const std::vector<GpuRef>& gpus) const;

  bool constrains_devices() const { return constrains_devices_; }
  bool assigns_gpus() const { return assigns_gpus_; }

 private:
  struct Entry {
    std::optional<GpuRef> gpu;
    std::string file;  // as Slurm spells it
  };
  // The size of `entries` where it is not among them.
  static unsigned position_in(const std::vector<Entry>& entries, const GpuRef& ref);
  void keep_counted(const Node& node, const std::vector<GpuCount>& counts);
  void detect(const Node& node, const SlurmNodeSetup& setup);
  void weigh_cudas_reading(const Node& node);

  std::vector<Entry> entries_;
  std::vector<Entry> by_files_;  // empty unless `entries_` departs from it
  std::optional<Ambiguity> ambiguity_;
  std::optional<Error> doubt_;  // why no position can be trusted
  bool constrains_devices_;
  bool assigns_gpus_;
};

}  // namespace gpufence
