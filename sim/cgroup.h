// The simulation's own cgroup: made below the caller's, shown to the command as the root, removed afterwards.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace gpufence::sim {

// With v1 the command is in a v2 cgroup of its own too, but only `hybrid` mounts that.
enum class CgroupVersion { v1, v2, hybrid };
inline constexpr std::array<std::string_view, 3> kCgroupVersionNames{"v1", "v2", "hybrid"};

// v2 where this machine has it.
CgroupVersion default_cgroup_version();

class OwnCgroup {
 public:
  explicit OwnCgroup(CgroupVersion version) : version_(version) {}

  // The caller must be in a mount namespace of its own. Call remove() even when this fails.
  // First clears away what killed simulators left beside it.
  Result<void> create();
  // Moves the caller in, and into a cgroup namespace rooted there.
  Result<void> enter() const;
  // After enter(): mounts it at /sys/fs/cgroup.
  Result<void> present() const;
  // Kills whatever is left in it, and removes it with all that is below it.
  Result<void> remove();

 private:
  CgroupVersion version_;
  std::string name_;
  std::vector<Fd> parents_;  // the caller's cgroup in each hierarchy
  std::vector<Fd> locks_;
};

}  // namespace gpufence::sim
