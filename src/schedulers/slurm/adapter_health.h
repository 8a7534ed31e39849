// Whether the plugin and the PAM module that this node is set to use would work.
#pragma once

#include "schedulers/adviser.h"

namespace gpufence::doctor {

void check_slurm_adapters(NodeHealth& health);

}  // namespace gpufence::doctor
