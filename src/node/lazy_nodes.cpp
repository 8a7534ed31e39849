#include "node/lazy_nodes.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <ctime>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "node/discover.h"

namespace gpufence {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kHelper = "/usr/bin/nvidia-modprobe";
constexpr int kTimeLimitMs = 10'000;
constexpr time_t kRetryAfterSeconds = 600;

// A private /dev is read-only, and under no_new_privs the helper does not become root.
bool helper_can_work() {
  struct statvfs dev {};
  return exists(kHelper) && statvfs("/dev", &dev) == 0 && (dev.f_flag & ST_RDONLY) == 0 &&
         (geteuid() == 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0);
}

void run_helper(Words options) {
  options.insert(options.begin(), kHelper);
  static_cast<void>(output_of(options, kTimeLimitMs));
}

// A node may never come: compute nodes often lack the modeset module, and ModifyDeviceFiles=0 forbids them
// all. An empty file remembers that, so that not every launch pays for the attempt.
void make_unless_it_failed(const std::string& path, const Words& options) {
  const std::string memory = text("/dev/shm/.gpufence-{}-no-{}", geteuid(), base_name(path));
  struct stat status {};
  if (lstat(memory.c_str(), &status) == 0 && status.st_uid == geteuid() &&
      time(nullptr) - status.st_mtime < kRetryAfterSeconds) {
    return;
  }
  run_helper(options);
  unlink(memory.c_str());
  if (!exists(path)) mknod(memory.c_str(), S_IFREG | 0600, 0);
}

bool make_gpu_nodes(const Node& node) {
  Words options{"-c", "255"};
  for (const Gpu& gpu : node.gpus) {
    if (gpu.nvidia_minor) options.insert(options.end(), {"-c", std::to_string(value_of(*gpu.nvidia_minor))});
  }
  if (options.size() == 2) return false;
  const bool has_control = exists("/dev/nvidiactl");
  if ((has_control && exists("/dev/nvidia-uvm")) || !helper_can_work()) return false;
  if (!has_control) run_helper(options);
  run_helper({"-u", "-c", "0"});
  return true;
}

bool make_mig_nodes(const Gpu& gpu) {
  if (!gpu.reachable || !gpu.nvidia_minor) return false;
  Words options;
  std::string last;
  for (const MigInstance& instance : gpu.mig) {
    if (instance.reachable || (exists(instance.nodes.front().path) && exists(instance.nodes.back().path)))
      continue;
    const std::string folder = text("/proc/driver/nvidia/capabilities/gpu{}/mig/gi{}",
                                    value_of(*gpu.nvidia_minor), instance.gpu_instance);
    options.insert(options.end(), {"-f", folder + "/access", "-f",
                                   text("{}/ci{}/access", folder, instance.compute_instance)});
    last = instance.nodes.back().path;
  }
  if (options.empty() || !helper_can_work()) return false;
  make_unless_it_failed(last, options);
  return true;
}

}  // namespace

void make_lazy_nodes(Node& node) {
  if (make_gpu_nodes(node)) mark_reachable(node);
  bool has_changed = false;
  for (const Gpu& gpu : node.gpus) has_changed = make_mig_nodes(gpu) || has_changed;
  if (has_changed) mark_reachable(node);
}

void make_modeset_node() {
  const std::string path = "/dev/nvidia-modeset";
  if (!exists(path) && helper_can_work()) make_unless_it_failed(path, {"-m"});
}

}  // namespace gpufence
