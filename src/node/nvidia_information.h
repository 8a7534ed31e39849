// The text of /proc/driver/nvidia/gpus/PCI/information. Before release 590 a read takes the driver's global
// lock and can wake the GPU, so it waits behind any GPU that is starting or hung.
#pragma once

#include "node/discover.h"

namespace gpufence {

// For each of `names`, which are folders in `gpus`: its text, or why there is none.
std::vector<Result<std::string>> read_nvidia_information(const std::string& gpus,
                                                         const std::vector<std::string>& names,
                                                         Recall recall);

// Empty until the driver has initialised the GPU.
std::string_view uuid_in_information(std::string_view information);

}  // namespace gpufence
