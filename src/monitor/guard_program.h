// The guard's device program, which answers each open from a map of GuardKey.
#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

// The number of the kernel's helper that tells a program its cgroups.
inline constexpr uint32_t kAncestorCgroupId = 123;

// What the kernel can tell a device program of the process that opens, besides its uid.
struct GuardAbilities {
  bool tells_cgroups = true;
  bool tells_processes = true;
};

// Without `exempts`, a pass for every GPU counts only for a cgroup: root in a container is not the machine's
// root. Fails where the kernel lacks one of the abilities.
Result<Fd> load_guard_program(const Fd& map, const GuardAbilities& abilities, bool exempts);

}  // namespace gpufence
