// Laying a simulated node over /dev, /proc, /sys, /run and /etc, in a mount namespace of its own.
#pragma once

#include <string>

#include "base/result.h"
#include "libraries.h"
#include "spec.h"

namespace gpufence::sim {

// Moves the caller to a new mount namespace, from which no mount propagates.
Result<void> make_mounts_private();

// Mounts a new file system at `path`, which is made if need be.
Result<void> mount_new(const char* type, const std::string& path, const std::string& options);

// Call after make_mounts_private(). Nothing is written to a file system of the machine. Leaves
// /sys/fs/cgroup empty, and puts any `libraries` first in LD_LIBRARY_PATH and PATH.
Result<void> lay_over_machine(const NodeSpec& node, const std::optional<NvidiaLibraries>& libraries);

}  // namespace gpufence::sim
