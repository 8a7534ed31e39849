#include "launch/leases/activity.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>
#include <climits>
#include <map>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "node/nvml.h"
#include "process/process.h"

namespace gpufence {
namespace {

constexpr const char* kKfdProcesses = "/sys/class/kfd/kfd/proc";

// Display servers and monitors, by the 15 characters of a name that the kernel keeps.
constexpr std::array<std::string_view, 24> kBystanders{"X",
                                                       "Xorg",
                                                       "Xwayland",
                                                       "gnome-shell",
                                                       "gnome-remote-de",
                                                       "kwin_x11",
                                                       "kwin_wayland",
                                                       "plasmashell",
                                                       "sway",
                                                       "weston",
                                                       "systemd",
                                                       "systemd-logind",
                                                       "nvidia-smi",
                                                       "nvtop",
                                                       "nvidia-persiste",
                                                       "nv-hostengine",
                                                       "nv-fabricmanage",
                                                       "dcgm-exporter",
                                                       "nvitop",
                                                       "gpustat",
                                                       "rocm-smi",
                                                       "amd-smi",
                                                       "intel_gpu_top",
                                                       "xpu-smi"};

using GpuSet = std::set<HostIndex>;

std::optional<uint64_t> number_in_file(const std::string& path) {
  return parse_number<uint64_t>(trim(read_file(path).value_or("")));
}

GpuSet with_runtime(const Node& node, GpuSet gpus, Runtime runtime) {
  std::erase_if(gpus, [&](HostIndex index) { return node[index].runtime != runtime; });
  return gpus;
}

// Each of these two takes the GPUs that it has answered for out of `unanswered`.
void ask_nvml(const Node& node, int limit_ms, GpuSet& unanswered, Activity& activity) {
  const GpuSet gpus = with_runtime(node, unanswered, Runtime::cuda);
  if (std::none_of(gpus.begin(), gpus.end(), [&](HostIndex index) { return node[index].reachable; })) return;
  Result<std::vector<NvmlUsage>> usages = ask_nvml_for_usage(node, limit_ms);
  if (!usages) {
    activity.nvml_failure = usages.take_error();
    return;
  }
  activity.faults = find_empty_mig_gpus(node, *usages);
  for (const NvmlUsage& usage : *usages) {
    unanswered.erase(usage.gpu.gpu);
    activity.loads.push_back(
        {usage.gpu, usage.memory_used, usage.memory_total, usage.busy_percent, usage.celsius, usage.watts});
    activity.uuids[node.address_of(usage.gpu)] = usage.uuid;
    if (!usage.gpu.mig && !node[usage.gpu.gpu].mig.empty()) continue;
    for (const auto& [pid, memory] : usage.compute_processes)
      activity.users.push_back({usage.gpu, pid, true, memory});
    for (const NvmlProcess& process : usage.graphics_processes) {
      const auto is_same = [&](const NvmlProcess& other) { return other.pid == process.pid; };
      if (std::none_of(usage.compute_processes.begin(), usage.compute_processes.end(), is_same))
        activity.users.push_back({usage.gpu, process.pid, false, process.memory});
    }
  }
}

void ask_kfd(const Node& node, GpuSet& unanswered, Activity& activity) {
  const GpuSet gpus = with_runtime(node, unanswered, Runtime::rocm);
  if (gpus.empty() || !exists(kKfdProcesses)) return;
  std::map<uint64_t, HostIndex> by_kfd_id;
  for (const HostIndex index : gpus) {
    const auto id =
        number_in_file(text("/sys/class/kfd/kfd/topology/nodes/{}/gpu_id", node[index].kfd_node.value_or(0)));
    if (id.value_or(0) == 0) continue;
    by_kfd_id[*id] = index;
    unanswered.erase(index);
  }
  for (const std::string& process : names_in(kKfdProcesses).value_or({})) {
    const std::string queues = text("{}/{}/queues", kKfdProcesses, process);
    for (const std::string& queue : names_in(queues).value_or({})) {
      const auto gpu = by_kfd_id.find(number_in_file(text("{}/{}/gpuid", queues, queue)).value_or(0));
      if (gpu == by_kfd_id.end()) continue;
      const GpuUser user{
          {gpu->second},
          parse_number<pid_t>(process).value_or(0),
          true,
          number_in_file(text("{}/{}/vram_{}", kKfdProcesses, process, gpu->first)).value_or(0)};
      if (!contains(activity.users, user)) activity.users.push_back(user);
    }
  }
}

using NodeOwners = std::map<dev_t, GpuRef>;

NodeOwners owners_of_nodes(const Node& node, const GpuSet& gpus) {
  NodeOwners owners;
  for (const HostIndex index : gpus) {
    for (const GpuRef& ref : node.smallest_parts({{index}})) {
      for (const DeviceNode& device : ref.mig ? node[index].mig[*ref.mig].nodes : node[index].nodes)
        owners[makedev(device.number.major_number, device.number.minor_number)] = ref;
    }
  }
  return owners;
}

struct OpenGpus {
  std::vector<GpuRef> gpus;
  bool has_compute_node = false;
};

// By the link's text first, because a stat of any other file can hang on a network file system.
Result<OpenGpus> gpus_open_in(pid_t pid, const NodeOwners& owners) {
  OpenGpus open;
  const Fd folder = TRY(open_directory(text("/proc/{}/fd", pid)));
  const std::vector<DirectoryEntry> entries = TRY(list_directory(folder));
  for (const DirectoryEntry& entry : entries) {
    std::array<char, 32> start{};
    if (readlinkat(folder.get(), entry.name.c_str(), start.data(), start.size() - 1) < 0) continue;
    const std::string_view path = start.data();
    open.has_compute_node = open.has_compute_node || path == "/dev/nvidia-uvm" || path == "/dev/kfd";
    struct stat status {};
    if (!path.starts_with("/dev/nvidia") && !path.starts_with("/dev/dri/")) continue;
    if (fstatat(folder.get(), entry.name.c_str(), &status, 0) != 0 || !S_ISCHR(status.st_mode)) continue;
    const auto owner = owners.find(status.st_rdev);
    if (owner != owners.end() && !contains(open.gpus, owner->second)) open.gpus.push_back(owner->second);
  }
  return open;
}

bool has_intel_runtime(pid_t pid) {
  const std::string maps = read_file(text("/proc/{}/maps", pid)).value_or("");
  return has_text(maps, "/libze_intel_gpu") || has_text(maps, "/libigdrcl");
}

// On `drawn_on`, the driver has already named those who compute.
void look_at_descriptors(const Node& node, const GpuSet& unanswered, GpuSet drawn_on, Activity& activity) {
  drawn_on.insert(unanswered.begin(), unanswered.end());
  if (drawn_on.empty()) return;
  const NodeOwners owners = owners_of_nodes(node, drawn_on);
  bool saw_all = exists("/proc/1");
  for (const pid_t pid : list_processes().value_or({})) {
    const Result<OpenGpus> open = gpus_open_in(pid, owners);
    if (!open) {
      saw_all = saw_all && (open.error().code == ENOENT || open.error().code == ESRCH);
      continue;
    }
    for (const GpuRef& ref : open->gpus) {
      const bool computes =
          node[ref.gpu].runtime == Runtime::level_zero ? has_intel_runtime(pid) : open->has_compute_node;
      if (!computes || unanswered.contains(ref.gpu)) activity.users.push_back({ref, pid, computes});
    }
  }
  if (!saw_all) activity.partly_seen.assign(unanswered.begin(), unanswered.end());
}

void forget_bystanders(std::vector<GpuUser>& users) {
  std::erase_if(users, [](const GpuUser& user) { return contains(kBystanders, process_name(user.pid)); });
}

GpuLoad amd_load(const Node& node, HostIndex index) {
  const std::string& folder = node[index].sysfs;
  // Asking a card that is asleep for its load can wake it.
  if (trim(read_file(folder + "/power/runtime_status").value_or("")) == "suspended")
    return {{index}, {}, number_in_file(folder + "/mem_info_vram_total"), 0};
  GpuLoad load{{index},
               number_in_file(folder + "/mem_info_vram_used"),
               number_in_file(folder + "/mem_info_vram_total"),
               number_in_file(folder + "/gpu_busy_percent")};
  for (const std::string& name : names_in(folder + "/hwmon").value_or({})) {
    const auto first_of = [&](const char* file, const char* other, uint64_t unit) -> std::optional<unsigned> {
      std::optional<uint64_t> value = number_in_file(text("{}/hwmon/{}/{}", folder, name, file));
      if (!value) value = number_in_file(text("{}/hwmon/{}/{}", folder, name, other));
      return value ? std::optional(static_cast<unsigned>(*value / unit)) : std::nullopt;
    };
    load.celsius = first_of("temp1_input", "temp2_input", 1000);
    load.watts = first_of("power1_average", "power1_input", 1'000'000);
  }
  return load;
}

}  // namespace

// Every CUDA process has /dev/nvidia-uvm open, and so holds a reference to its module.
bool may_run_cuda() {
  return number_in_file("/sys/module/nvidia_uvm/refcnt") != 0U;
}

void use_uuids(Node& node, const std::map<std::string, std::string>& uuids) {
  for (const auto& [address, uuid] : uuids) {
    const std::optional<GpuRef> ref = node.at_address(address);
    if (!ref) continue;
    Gpu& gpu = node.gpus[value_of(ref->gpu)];
    if (std::string& known = ref->mig ? gpu.mig[*ref->mig].uuid : gpu.uuid; known.empty()) known = uuid;
  }
}

Activity read_activity(const Node& node, int nvml_limit_ms) {
  Activity activity;
  GpuSet all;
  for (const GpuRef& ref : node.whole_gpus()) all.insert(ref.gpu);
  GpuSet unanswered = all;
  if (nvml_limit_ms > 0) {
    ask_nvml(node, nvml_limit_ms, unanswered, activity);
  } else if (!may_run_cuda()) {
    std::erase_if(unanswered, [&](HostIndex index) { return node[index].runtime == Runtime::cuda; });
  }
  ask_kfd(node, unanswered, activity);
  const GpuSet amd = with_runtime(node, all, Runtime::rocm);
  look_at_descriptors(node, unanswered, amd, activity);
  forget_bystanders(activity.users);
  for (const HostIndex index : amd) activity.loads.push_back(amd_load(node, index));
  return activity;
}

Activity find_computing(const Node& node, const std::vector<GpuRef>& gpus, int nvml_limit_ms) {
  GpuSet unanswered;
  for (const GpuRef& ref : gpus) unanswered.insert(ref.gpu);
  if (!may_run_cuda())
    std::erase_if(unanswered, [&](HostIndex index) { return node[index].runtime == Runtime::cuda; });
  Activity activity;
  if (nvml_limit_ms > 0) ask_nvml(node, nvml_limit_ms, unanswered, activity);
  ask_kfd(node, unanswered, activity);
  look_at_descriptors(node, unanswered, {}, activity);
  std::erase_if(activity.users,
                [&](const GpuUser& user) { return !user.computes || !contains(gpus, user.gpu); });
  forget_bystanders(activity.users);
  return activity;
}

}  // namespace gpufence
