// Getting a mount namespace of one's own, with or without root.
#pragma once

#include "base/result.h"

namespace gpufence {

// Enters a new mount namespace, from which no mount under /dev spreads outside. Without root that takes a
// user namespace too, in which the caller keeps its uid and gid; the result says whether one was made.
// The error names what forbids it, and has the code ENOTRECOVERABLE if the caller is left in a namespace.
Result<bool> enter_mount_namespace();

// AppArmor lets a process enter a user namespace, and then refuses it everything there. There is no way back.
bool namespace_may_be_a_dead_end();

// Keeps the caller's mount namespace in being, by a descriptor that survives exec. When the last process
// leaves a namespace for a new one, the kernel takes its mounts apart, and /proc/self/exe loses the path of
// the program's mount. Apptainer finds its installation by that link.
Result<void> hold_mount_namespace();

}  // namespace gpufence
