// Whether the adapters that this node's schedulers and sshd are set to use would work. None is loaded or run.
#pragma once

#include "doctor/doctor.h"

namespace gpufence::doctor {

// Says nothing of an adapter that is not configured.
void check_adapters(NodeHealth& health);

}  // namespace gpufence::doctor
