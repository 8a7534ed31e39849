// dcgm-exporter's job mapping: a file for each of NVIDIA's GPUs that is held, with a line for each job.
#pragma once

#include "base/result.h"

namespace gpufence::status {

inline constexpr const char* kJobMappingFolder = "/run/gpufence-dcgm";

// Brings the folder in line with the ledger every second. Returns only with an error.
Result<void> keep_job_mapping();
// Whether some process is doing that now.
Result<void> require_job_mapping();

}  // namespace gpufence::status
