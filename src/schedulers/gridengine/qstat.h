// A job's share, as qmaster tells it. The text that qstat prints by default will not do: a job's own
// variables are in it, unescaped.
#pragma once

#include "schedulers/gridengine/share.h"

namespace gpufence::gridengine {

// From the output of qstat -xml -j JOB.
Result<Share> share_in_qstat(std::string_view xml, const GpuResources& resources, const Seat& seat);

}  // namespace gpufence::gridengine
