// The holds of Grid Engine's jobs. A job has its GPUs for as long as it has a shepherd on this host. Needs
// root.
#pragma once

#include "holds/site.h"
#include "schedulers/gridengine/active_job.h"

namespace gpufence::gridengine {

inline constexpr const char* kShepherd = "sge_shepherd";

// Fences the calling process, which is to become one of the job's shepherds, and gives the changes to the
// job's variables. The job's first shepherd on this host settles its GPUs.
Result<std::vector<VariableChange>> admit_shepherd(Site& site, const ActiveJob& job, const Share& share);

}  // namespace gpufence::gridengine
