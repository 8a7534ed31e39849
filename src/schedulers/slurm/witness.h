// Slurm's cgroups.
#pragma once

#include "schedulers/witness.h"

namespace gpufence {

// Whether a path lies in the tree that slurmstepd makes and removes.
bool is_in_slurm_tree(std::string_view path);

}  // namespace gpufence
