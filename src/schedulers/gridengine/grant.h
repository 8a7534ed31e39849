// Finding a Grid Engine job and its GPUs from inside.
#pragma once

#include "process/environment.h"

namespace gpufence::gridengine {

// The job's id follows.
inline constexpr std::string_view kCgroupPrefix = "gpufence.gridengine.";

// As in Tools.
size_t counted_gpus(const Environment& environment);

}  // namespace gpufence::gridengine
