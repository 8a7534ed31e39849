// Which cgroups a process is in, and where those are mounted.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

// v1 means the hierarchy of the `devices` controller.
enum class CgroupVersion { v1, v2 };

struct CgroupPaths {
  std::optional<std::string> v1;
  std::optional<std::string> v2;
  std::vector<std::string> all;  // of every hierarchy: a scheduler may track its jobs in any of them

  const std::optional<std::string>& in(CgroupVersion version) const {
    return version == CgroupVersion::v2 ? v2 : v1;
  }
};

// From the text of /proc/PID/cgroup.
CgroupPaths parse_cgroup_paths(std::string_view content);

struct CgroupMount {
  int id;
  CgroupVersion version;
  std::string root;  // the cgroup that appears at the mount point
  std::string mount_point;
};

// From the text of /proc/PID/mountinfo.
std::vector<CgroupMount> parse_cgroup_mounts(std::string_view mountinfo);

// The directory of a cgroup, named as in /proc/PID/cgroup, through any mount that shows it and is not
// covered by another. The code is ENODEV where there is no such mount.
Result<Fd> open_cgroup(CgroupVersion version, const std::string& path);

// Whether a path lies in the tree that slurmstepd makes and removes.
bool is_in_slurm_tree(std::string_view path);

}  // namespace gpufence
