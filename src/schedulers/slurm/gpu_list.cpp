#include "schedulers/slurm/gpu_list.h"

#include <cstring>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "formats/hostlist.h"
#include "node/gpu_ids.h"

namespace gpufence {
namespace {

constexpr size_t kMostPositions = 4096;

// A MIG line names the parent's node and two capabilities, of which only the last is one instance's alone.
std::optional<GpuRef> gpu_with_files(const Node& node, const std::vector<std::string>& files) {
  std::optional<GpuRef> found;
  for (const std::string& file : files) {
    const Result<GpuRef> ref = find_gpu(node, file);
    if (ref && (!found || ref->mig)) found = *ref;
  }
  return found;
}

bool is_detected_by(const std::string& plugin, Runtime runtime) {
  if (has_text(plugin, "nvml") || has_text(plugin, "nvidia")) return runtime == Runtime::cuda;
  if (has_text(plugin, "rsmi")) return runtime == Runtime::rocm;
  if (has_text(plugin, "oneapi")) return runtime == Runtime::level_zero;
  return has_text(plugin, "full") && runtime != Runtime::none;
}

// Slurm's type for a GPU is any part of its model's name, in lower case and with underscores for spaces.
bool is_of_type(const Gpu& gpu, const std::string& type) {
  std::string model = lower(gpu.model);
  std::replace(model.begin(), model.end(), ' ', '_');
  return has_text(model, lower(type));
}

}  // namespace

std::optional<std::string> find_slurm_conf(const Environment& environment) {
  if (auto path = environment.get("SLURM_CONF"); path && !path->empty()) return path;
  for (const char* path : {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf",
                           "/run/slurm/conf/slurm.conf"}) {
    if (exists(path)) return path;
  }
  return std::nullopt;
}

std::vector<std::string> slurm_node_names(const Environment& environment) {
  if (auto name = environment.get("SLURMD_NODENAME")) return {*name};
  const std::string host = host_name();
  return {host.substr(0, host.find('.')), host};
}

void sort_job_ids(std::vector<std::string>& ids) {
  std::sort(ids.begin(), ids.end(), [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
}

std::vector<GpuRef> in_pci_order(std::vector<GpuRef> refs) {
  std::sort(refs.begin(), refs.end(),
            [](const GpuRef& a, const GpuRef& b) { return std::tie(a.gpu, a.mig) < std::tie(b.gpu, b.mig); });
  return refs;
}

// Where slurm.conf counts fewer GPUs than slurmd finds, it takes the first of each type by file name.
void SlurmGpuList::keep_counted(const Node& node, const std::vector<GpuCount>& counts) {
  uint64_t total = 0;
  for (const GpuCount& wanted : counts) total += wanted.count;
  if (counts.empty() || total >= entries_.size()) return;

  const auto file_of = [&](const Entry& entry) { return node.nodes_of(*entry.gpu).front().path; };
  std::stable_sort(entries_.begin(), entries_.end(), [&](const Entry& a, const Entry& b) {
    return strverscmp(file_of(a).c_str(), file_of(b).c_str()) < 0;
  });
  std::vector<GpuCount> left = counts;
  std::vector<Entry> kept;
  bool is_certain = true;
  for (const Entry& entry : entries_) {
    const auto fits = [&](const GpuCount& wanted) { return is_of_type(node[entry.gpu->gpu], wanted.type); };
    // An instance's type is known only to NVML.
    is_certain = is_certain && !entry.gpu->mig && std::count_if(left.begin(), left.end(), fits) <= 1;
    const auto wanted = std::find_if(left.begin(), left.end(), fits);
    if (wanted == left.end() || wanted->count == 0) continue;
    --wanted->count;
    kept.push_back(entry);
  }
  if (!is_certain || kept.size() != total) {
    doubt_ = fail("cannot tell which {} of the {} that AutoDetect finds are Slurm's", total,
                  counted(entries_.size(), "GPU"))
                 .hint("count them all in the node's Gres=, or name each with File= in gres.conf");
  }
  entries_ = std::move(kept);
}

SlurmGpuList::SlurmGpuList(const Node& node, const SlurmNodeSetup& setup)
    : constrains_devices_(setup.constrains_devices), assigns_gpus_(setup.assigns_gpus) {
  for (const std::vector<std::string>& files : setup.gpu_files) {
    entries_.push_back({gpu_with_files(node, files), join(files, ",")});
  }
  if (setup.autodetect.empty()) return;

  // The "nvidia" plugin knows no MIG, and stays in order of file name. The others sort by PCI address.
  const bool by_minor = has_text(setup.autodetect, "nvidia");
  if (entries_.empty()) {
    for (const GpuRef& ref : by_minor ? node.whole_gpus() : node.smallest_parts(node.whole_gpus())) {
      if (is_detected_by(setup.autodetect, node[ref.gpu].runtime))
        entries_.push_back({ref, node.address_of(ref)});
    }
    keep_counted(node, setup.detected_counts);
  }
  const auto key = [&](const Entry& entry) {
    if (!entry.gpu) return std::tuple(~0U, size_t{0});
    const auto& minor_number = node[entry.gpu->gpu].nvidia_minor;
    return std::tuple(by_minor && minor_number ? value_of(*minor_number) : value_of(entry.gpu->gpu),
                      entry.gpu->mig.value_or(0));
  };
  std::stable_sort(entries_.begin(), entries_.end(),
                   [&](const Entry& a, const Entry& b) { return key(a) < key(b); });
}

Result<SlurmGpuList> SlurmGpuList::read(const Node& node, const Environment& environment) {
  const std::optional<std::string> path = find_slurm_conf(environment);
  Result<SlurmNodeSetup> setup =
      path ? read_slurm_node_setup(*path, slurm_node_names(environment))
           : fail("no slurm.conf was found").hint("set SLURM_CONF to its path; gres.conf must be beside it");
  if (!setup) return setup.take_error().context("cannot tell which devices Slurm's GPU numbers mean");
  return SlurmGpuList(node, *setup);
}

std::vector<GpuRef> SlurmGpuList::all() const {
  std::vector<GpuRef> refs;
  for (const Entry& entry : entries_) {
    if (entry.gpu) refs.push_back(*entry.gpu);
  }
  return refs;
}

Result<GpuRef> SlurmGpuList::at(SchedulerPosition position) const {
  if (doubt_) return *doubt_;
  if (value_of(position) >= entries_.size()) {
    return fail("Slurm assigned its GPU {}, but gres.conf gives this node {}", value_of(position),
                counted(entries_.size(), "GPU"));
  }
  const Entry& entry = entries_[value_of(position)];
  if (!entry.gpu)
    return fail("Slurm assigned {}, which is not a GPU that the driver describes", entry.file)
        .with_code(kNoSuchGpu);
  return *entry.gpu;
}

Result<std::vector<GpuRef>> SlurmGpuList::at_each(std::string_view positions) const {
  if (positions.empty()) return std::vector<GpuRef>();
  const Error malformed = fail("'{}' is not a list of Slurm's GPU numbers", positions);
  const auto numbers = expand_hostlist(text("[{}]", trim(positions)), kMostPositions);
  if (!numbers) return malformed;
  std::vector<GpuRef> refs;
  for (const std::string& number : *numbers) {
    const auto position = parse_number<unsigned>(number);
    if (!position) return malformed;
    const GpuRef ref = TRY(at(SchedulerPosition{*position}));
    if (!contains(refs, ref)) refs.push_back(ref);
  }
  return refs;
}

}  // namespace gpufence
