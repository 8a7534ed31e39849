#include "node/reach.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>

#include "base/files.h"
#include "base/format.h"
#include "node/discover.h"
#include "node/landlock_notice.h"

namespace gpufence {
namespace {

// For a node to which access(2) allows `mode`.
bool landlock_denies(const std::string& path, int mode) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISCHR(status.st_mode) ||
      !landlock_notice_names({major(status.st_rdev), minor(status.st_rdev)})) {
    return false;
  }
  const Result<Fd> opened = open_file(path, (mode == W_OK ? O_WRONLY : O_RDONLY) | O_NONBLOCK);
  return !opened && opened.error().code == EACCES;
}

// A runtime may have covered the path with /dev/null, which opens but is no GPU.
bool is_accessible(const std::string& path, DeviceNumber number, int mode) {
  struct stat status {};
  return access(path.c_str(), mode) == 0 && stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode) &&
         status.st_rdev == makedev(number.major_number, number.minor_number);
}

using CanUse = std::function<bool(const DeviceNode&, int mode)>;

// A GPU whose minor could not be read keeps its place, so that the indices after it stay those of nvidia-smi.
bool reaches_unclaimed_nvidia_node(const Node& node, const CanUse& can_use) {
  for (uint32_t minor_number = 0; minor_number <= kLastNvidiaGpuMinor; ++minor_number) {
    const auto claims = [&](const Gpu& gpu) { return gpu.nvidia_minor == NvidiaMinor{minor_number}; };
    if (std::none_of(node.gpus.begin(), node.gpus.end(), claims) &&
        can_use({text("/dev/nvidia{}", minor_number), {kNvidiaMajor, minor_number}}, R_OK | W_OK)) {
      return true;
    }
  }
  return false;
}

}  // namespace

void mark_reachable(Node& node, const std::string& root) {
  const bool is_landlocked = is_in_landlock_fence();
  const CanUse can_use = [&](const DeviceNode& device, int mode) {
    const std::string path = root + device.path;
    return is_accessible(path, device.number, mode) && !(is_landlocked && landlock_denies(path, mode));
  };
  for (Gpu& gpu : node.gpus) {
    const bool is_unknown = gpu.runtime == Runtime::cuda && !gpu.nvidia_minor;
    gpu.reachable = is_unknown ? reaches_unclaimed_nvidia_node(node, can_use)
                               : !gpu.excluded && can_use(gpu.nodes.front(), R_OK | W_OK);
    for (MigInstance& instance : gpu.mig) {
      instance.reachable =
          gpu.reachable && std::all_of(instance.nodes.begin(), instance.nodes.end(),
                                       [&](const DeviceNode& device) { return can_use(device, R_OK); });
    }
  }
}

Verdict verdict_on(const std::string& path) {
  Verdict verdict = Verdict::denied_by_mode;
  for (const int mode : {R_OK, W_OK}) {
    if (access(path.c_str(), mode) == 0)
      return is_in_landlock_fence() && landlock_denies(path, mode) ? Verdict::denied_by_landlock
                                                                   : Verdict::open;
    if (errno == ENOENT) return Verdict::absent;
    if (errno == EPERM) verdict = Verdict::denied_by_cgroup;
    if (errno != EPERM && errno != EACCES) return Verdict::unknown;
  }
  return verdict;
}

Result<Node> discover_node(Recall recall) {
  Node node = TRY(read_inventory("", recall));
  mark_reachable(node);
  return node;
}

}  // namespace gpufence
