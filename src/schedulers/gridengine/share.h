// What Grid Engine gave a job on this host: GPUs by name, or only a number of them. No I/O.
#pragma once

#include "formats/config.h"
#include "node/node.h"

namespace gpufence::gridengine {

// The names of the complex attributes that stand for GPUs at this site, in any letter case.
class GpuResources {
 public:
  explicit GpuResources(const Config& config);
  bool has(std::string_view name) const;
  std::string describe() const;

 private:
  std::vector<std::string> names_;
};

// Where the process that is starting stands in its job.
struct Seat {
  uint32_t job = 0;
  uint32_t task = 1;  // of an array; 1 in any other job
  std::string host;
  uint32_t slots_here = 1;
  bool is_parallel_task = false;  // started by qrsh -inherit
};

// A job's hard request for one resource.
struct ResourceRequest {
  enum class Counted : uint32_t { no, for_each_slot, for_the_job, for_each_host };
  std::string name;
  double amount = 0;
  Counted counted = Counted::no;
};

struct Share {
  std::vector<std::string> names;  // from a resource map
  size_t count = 0;                // of further GPUs, which nobody has chosen
};

Result<size_t> whole_count(std::string_view resource, double amount);
Result<Share> share_of(const std::vector<ResourceRequest>& requests, const GpuResources& resources,
                       const Seat& seat);
// From SGE_HGR_gpu and its like, among "NAME=value" entries. None where there is no such variable.
Result<std::optional<Share>> share_in_variables(const std::vector<std::string>& entries,
                                                const GpuResources& resources);

// A bare number, or one after "gpu", is the host index. Each GPU comes once, though a shared one is repeated.
Result<std::vector<GpuRef>> gpus_named(const Node& node, const std::vector<std::string>& names);

}  // namespace gpufence::gridengine
