#include "node/reach.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/format.h"

namespace gpufence {
namespace {

// A runtime may have covered the path with /dev/null, which opens but is no GPU.
bool can_use(const std::string& root, const DeviceNode& device, int mode) {
  const std::string path = root + device.path;
  struct stat status {};
  return access(path.c_str(), mode) == 0 && stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode) &&
         status.st_rdev == makedev(device.number.major_number, device.number.minor_number);
}

// A GPU whose minor could not be read keeps its place, so that the indices after it stay those of nvidia-smi.
bool reaches_unclaimed_nvidia_node(const Node& node, const std::string& root) {
  for (uint32_t minor_number = 0; minor_number <= kLastNvidiaGpuMinor; ++minor_number) {
    const auto claims = [&](const Gpu& gpu) { return gpu.nvidia_minor == NvidiaMinor{minor_number}; };
    if (std::none_of(node.gpus.begin(), node.gpus.end(), claims) &&
        can_use(root, {text("/dev/nvidia{}", minor_number), {kNvidiaMajor, minor_number}}, R_OK | W_OK)) {
      return true;
    }
  }
  return false;
}

}  // namespace

void mark_reachable(Node& node, const std::string& root) {
  for (Gpu& gpu : node.gpus) {
    const bool is_unknown = gpu.runtime == Runtime::cuda && !gpu.nvidia_minor;
    gpu.reachable = is_unknown ? reaches_unclaimed_nvidia_node(node, root)
                               : !gpu.excluded && can_use(root, gpu.nodes.front(), R_OK | W_OK);
    for (MigInstance& instance : gpu.mig) {
      instance.reachable =
          gpu.reachable && std::all_of(instance.nodes.begin(), instance.nodes.end(),
                                       [&](const DeviceNode& device) { return can_use(root, device, R_OK); });
    }
  }
}

Verdict verdict_on(const std::string& path) {
  Verdict verdict = Verdict::denied_by_mode;
  for (const int mode : {R_OK, W_OK}) {
    if (access(path.c_str(), mode) == 0) return Verdict::open;
    if (errno == ENOENT) return Verdict::absent;
    if (errno == EPERM) verdict = Verdict::denied_by_cgroup;
    if (errno != EPERM && errno != EACCES) return Verdict::unknown;
  }
  return verdict;
}

}  // namespace gpufence
