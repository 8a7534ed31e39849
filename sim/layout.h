// The files, links and device nodes through which drivers would show a node's GPUs. No I/O.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "spec.h"

namespace gpufence::sim {

inline constexpr char kSimFolder[] = "/run/gpufence-sim";
inline constexpr char kProcDevicesPath[] = "/run/gpufence-sim/devices";

struct Entry {
  std::string path;
  mode_t mode;          // with its type: S_IFREG, S_IFLNK, S_IFDIR, S_IFCHR or S_IFBLK
  std::string content;  // or a link's target
  dev_t device = 0;
};

// `host_devices` is the real /proc/devices: dynamic majors are chosen where no real driver answers.
std::vector<Entry> lay_out(const NodeSpec& node, std::string_view host_devices);

// Whether a real driver answers at the fixed majors of NVIDIA or DRM nodes.
bool has_real_gpu_driver(std::string_view host_devices);

// The minor of a MIG GPU instance's capability node. Its compute instances follow it.
constexpr unsigned gpu_instance_minor(unsigned gpu_minor, unsigned gi) {
  return 3 + 135 * gpu_minor + 9 * gi;
}

}  // namespace gpufence::sim
