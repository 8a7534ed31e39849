#include "node/lazy_nodes.h"

#include "base/files.h"
#include "base/subprocess.h"
#include "node/discover.h"

namespace gpufence {

void make_lazy_nodes(Node& node) {
  constexpr int kTimeLimitMs = 10'000;
  const std::string helper = "/usr/bin/nvidia-modprobe";
  std::vector<std::string> for_gpus{helper, "-c", "255"};
  for (const Gpu& gpu : node.gpus) {
    if (gpu.nvidia_minor)
      for_gpus.insert(for_gpus.end(), {"-c", std::to_string(value_of(*gpu.nvidia_minor))});
  }
  if (for_gpus.size() == 3) return;
  const bool has_control = exists("/dev/nvidiactl");
  if ((has_control && exists("/dev/nvidia-uvm")) || !exists(helper)) return;
  if (!has_control) static_cast<void>(output_of(for_gpus, kTimeLimitMs));
  static_cast<void>(output_of({helper, "-u", "-c", "0"}, kTimeLimitMs));
  mark_reachable(node);
}

}  // namespace gpufence
