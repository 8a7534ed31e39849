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
  // The scheduler that makes and removes the cgroups there, and would leave a child behind. See
  // note_managers.
  std::string v1_manager, v2_manager;

  const std::optional<std::string>& in(CgroupVersion version) const {
    return version == CgroupVersion::v2 ? v2 : v1;
  }
  const std::string& manager_of(CgroupVersion version) const {
    return version == CgroupVersion::v2 ? v2_manager : v1_manager;
  }
};

struct Cgroup {
  CgroupVersion version = CgroupVersion::v2;
  std::string path;  // as /proc/PID/cgroup names it

  Cgroup child(std::string_view name) const {
    return {version, text("{}/{}", path == "/" ? "" : path, name)};
  }
  // Whether a process with these cgroups is in this one or below it.
  bool encloses(const CgroupPaths& paths) const {
    return !path.empty() && (paths.in(version).value_or("") + "/").starts_with(path + "/");
  }
  bool operator==(const Cgroup&) const = default;
};

// Pid 0 is the caller. No paths on a kernel without cgroups.
Result<CgroupPaths> cgroups_of(pid_t pid);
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

// The directory of a cgroup, through any mount that shows it and is not covered by another. The code is
// ENODEV where there is no such mount.
Result<Fd> open_cgroup(const Cgroup& cgroup);

}  // namespace gpufence
