// cli/setup/NAME.cpp defines NAME_setup() and NAME_check(), the parts of a Setup. The schedulers bring their
// own.
#pragma once

#include "schedulers/tools.h"

namespace gpufence::cli {

// Those in cli/setup.
std::vector<Setup> own_setups();

}  // namespace gpufence::cli
