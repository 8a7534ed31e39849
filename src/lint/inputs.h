// Which files lint reads: those that the user named, or this node's own.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/result.h"

namespace gpufence::lint {

enum class FileKind {
  slurm,
  gres,
  cgroup,
  plugstack,
  pam,
  pbs,
  condor,
  apptainer,
  singularity,
  toolkit,
  own
};
inline constexpr size_t kFileKinds = static_cast<size_t>(FileKind::own) + 1;

// The files of one node, or of one copy of a node's configuration.
struct SiteFiles {
  std::array<std::string, kFileKinds> paths;  // empty where there is no such file
  std::string copy_folder;                    // as for Sources

  std::string& operator[](FileKind kind) { return paths[static_cast<size_t>(kind)]; }
  const std::string& operator[](FileKind kind) const { return paths[static_cast<size_t>(kind)]; }
};

// With no operands, this node's files. Operands that have no kind of file in common make one site, so that
// slurm.conf and sshd's PAM file can be named apart. Fails on an operand that has nothing to check.
Result<std::vector<SiteFiles>> find_sites(const std::vector<std::string>& operands);

}  // namespace gpufence::lint
