#include "schedulers/slurm/ambiguity.h"

#include "node/discover.h"
#include "schedulers/slurm/gpu_list.h"

namespace gpufence {

std::optional<Finding> find_ambiguous_numbers(bool has_plugin) {
  const Environment environment = Environment::current();
  const std::optional<std::string> conf = find_slurm_conf(environment);
  if (!conf) return std::nullopt;
  const Node node = discover_node().value_or({});
  const Result<SlurmGpuList> list = SlurmGpuList::read(node, environment);
  if (!list || !list->ambiguity()) return std::nullopt;
  const auto [position, by_file, by_cuda] = *list->ambiguity();
  const auto name = [&](const GpuRef& ref) {
    const Gpu& gpu = node[ref.gpu];
    return text("{} ({})", gpu.nodes.empty() ? gpu.address : gpu.nodes.front().path, short_id(gpu.id()));
  };
  return Finding{
      "slurm-gpu-numbers-ambiguous",
      has_plugin ? Severity::note : Severity::warning,
      text("on this node Slurm's GPU {} is {}, which gpufence gives its job, but with no fence CUDA takes {}",
           value_of(position), name(by_file), name(by_cuda)),
      text("set ConstrainDevices=yes, or {}", has_plugin ? "let the jobs that began without the plugin end"
                                                         : "fence every job: gpufence setup slurm"),
      path_in(folder_of(*conf), "gres.conf"),
      0};
}

}  // namespace gpufence
