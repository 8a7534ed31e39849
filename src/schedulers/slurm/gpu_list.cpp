#include "schedulers/slurm/gpu_list.h"

#include <cstring>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "formats/hostlist.h"
#include "node/gpu_ids.h"
#include "schedulers/slurm/autodetect.h"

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

// The files by which a plugin names a GPU that it detects.
std::string detected_file(const Node& node, const GpuRef& ref) {
  std::vector<DeviceNode> nodes = node.nodes_of(ref);
  if (!ref.mig) nodes.resize(1);
  return join(paths_of(nodes), ",");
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

// slurmd sorts by file name, and then puts first, in PCI order, the GPUs for which the plugin reports links.
// A MIG instance has none, or in old releases its place within its GPU. The "nvidia" plugin knows neither
// links nor MIG.
void SlurmGpuList::detect(const Node& node, const SlurmNodeSetup& setup) {
  const bool is_plain = setup.autodetect == "nvidia";
  const auto is_found = [&](const GpuRef& ref) {
    return !node[ref.gpu].excluded && is_detected_by(setup.autodetect, node[ref.gpu].runtime);
  };
  if (entries_.empty()) {
    for (const GpuRef& ref : is_plain ? node.whole_gpus() : node.smallest_parts(node.whole_gpus())) {
      if (is_found(ref)) entries_.push_back({ref, detected_file(node, ref)});
    }
    std::stable_sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
      return strverscmp(a.file.c_str(), b.file.c_str()) < 0;
    });
    keep_counted(node, setup.detected_counts);
  }
  const auto link = [&](const Entry& entry) {
    if (is_plain || !entry.gpu || !is_found(*entry.gpu)) return SIZE_MAX;
    if (entry.gpu->mig) return setup.links_instances ? *entry.gpu->mig : SIZE_MAX;
    return size_t{value_of(entry.gpu->gpu)};
  };
  std::stable_sort(entries_.begin(), entries_.end(),
                   [&](const Entry& a, const Entry& b) { return link(a) < link(b); });
}

// Fenced and unfenced jobs share a node, so they must read a number alike. CUDA's reading is safe only where
// it merely reorders the list: every GPU is Slurm's, and any is as good as another.
void SlurmGpuList::weigh_cudas_reading(const Node& node) {
  std::vector<GpuRef> counted = node.whole_gpus();
  std::erase_if(counted, [&](const GpuRef& ref) {
    return node[ref.gpu].runtime != Runtime::cuda || node[ref.gpu].excluded;
  });
  for (unsigned i = 0; i < std::min(entries_.size(), counted.size()) && !ambiguity_; ++i) {
    const std::optional<GpuRef>& listed = entries_[i].gpu;
    if (listed && *listed != counted[i] && contains(counted, *listed))
      ambiguity_ = Ambiguity{SchedulerPosition{i}, *listed, counted[i]};
  }
  if (!ambiguity_ || entries_.size() != counted.size()) return;

  // A GPU that stops describing itself must not change what the others' numbers mean.
  const std::vector<GpuRef> listed = all();
  const std::string& model = node[ambiguity_->by_file.gpu].model;
  const auto is_alike = [&](const GpuRef& ref) {
    const Gpu& gpu = node[ref.gpu];
    return !gpu.nvidia_minor || (gpu.model == model && gpu.mig.empty() && contains(listed, ref));
  };
  if (!std::all_of(counted.begin(), counted.end(), is_alike)) return;
  ambiguity_.reset();
  by_files_ = std::exchange(entries_, {});
  for (const GpuRef& ref : counted) entries_.push_back({ref});
}

SlurmGpuList::SlurmGpuList(const Node& node, const SlurmNodeSetup& setup)
    : constrains_devices_(setup.constrains_devices), assigns_gpus_(setup.assigns_gpus) {
  for (const std::vector<std::string>& files : setup.gpu_files) {
    entries_.push_back({gpu_with_files(node, files), join(files, ",")});
  }
  if (!setup.autodetect.empty()) detect(node, setup);
  if (!constrains_devices_ && !setup.masks_by_uuid) weigh_cudas_reading(node);
}

Result<SlurmGpuList> SlurmGpuList::read(const Node& node, const Environment& environment) {
  const std::optional<std::string> path = find_slurm_conf(environment);
  Result<SlurmNodeSetup> setup =
      path ? read_slurm_node_setup(*path, slurm_node_names(environment))
           : fail("no slurm.conf was found").hint("set SLURM_CONF to its path; gres.conf must be beside it");
  if (!setup) return setup.take_error().context("cannot tell which devices Slurm's GPU numbers mean");
  return SlurmGpuList(node,
                      with_working_autodetect(setup.take(), node, environment.get("PATH").value_or("")));
}

std::vector<GpuRef> SlurmGpuList::all() const {
  std::vector<GpuRef> refs;
  for (const Entry& entry : entries_) {
    if (entry.gpu) refs.push_back(*entry.gpu);
  }
  return refs;
}

std::vector<unsigned> SlurmGpuList::positions_of(const std::vector<GpuRef>& gpus) const {
  std::vector<unsigned> positions;
  positions.reserve(gpus.size());
  for (const GpuRef& ref : gpus) positions.push_back(position_in(entries_, ref));
  return positions;
}

unsigned SlurmGpuList::position_in(const std::vector<Entry>& entries, const GpuRef& ref) {
  const auto found =
      std::find_if(entries.begin(), entries.end(), [&](const Entry& entry) { return entry.gpu == ref; });
  return static_cast<unsigned>(found - entries.begin());
}

void SlurmGpuList::keep_numbers_of(const Node& node, const Hold& hold) {
  for (size_t i = 0; i < hold.gpus.size(); ++i) {
    const std::optional<GpuRef> ref = node.at_address(hold.gpus[i]);
    if (!ref) continue;
    // Release 0.1.0 recorded no numbers, and always went by the files.
    const unsigned then = i < hold.positions.size() ? hold.positions[i] : position_in(by_files_, *ref);
    const unsigned now = position_in(entries_, *ref);
    if (then >= (hold.positions.empty() ? by_files_ : entries_).size()) continue;
    if (now < entries_.size()) entries_[now] = entries_[then];
    entries_[then] = {ref};
  }
}

// Slurm's fence is the job's, the step's or one task's, so either set may rightly be part of the other.
Result<std::vector<GpuRef>> SlurmGpuList::as_constrained(const Node& node,
                                                         const std::vector<GpuRef>& gpus) const {
  if (!constrains_devices_) return gpus;
  std::vector<GpuRef> open = in_pci_order(all());
  std::erase_if(open, [&](const GpuRef& ref) { return !node.reaches(ref); });
  if (common_gpus(gpus, open).size() == std::min(gpus.size(), open.size())) return gpus;
  if (open.size() == gpus.size()) return open;
  return fail("by gres.conf the job has {}, but ConstrainDevices left {} open", node.describe(gpus),
              node.describe(open))
      .hint("restart slurmd if gres.conf has changed since it started");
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
