// NVIDIA's own libraries, which scripts/download-nvidia unpacks and the simulator runs over its stand-in
// driver.
#pragma once

#include <string>

#include "base/result.h"

namespace gpufence::sim {

struct NvidiaLibraries {
  std::string folder;  // which has lib and bin
  std::string version;
};

// Looks in $GPUFENCE_SIM_NVIDIA, or else in the script's default folder.
Result<NvidiaLibraries> find_nvidia_libraries();

}  // namespace gpufence::sim
