// A job for which nobody has chosen GPUs, under a scheduler that leaves that to its jobs. There `run` leases
// free ones, as on a machine with no scheduler.
#pragma once

#include "schedulers/jobs.h"

namespace gpufence {

struct CountedJob {
  Job job;
  size_t count = 0;  // 0 where the scheduler sets no number

  Result<void> require_room_for(size_t wanted) const;
};

// `no_grant` is what find_grant said of the process. None where that error stands.
std::optional<CountedJob> counted_job(const Process& process, const Error& no_grant);

}  // namespace gpufence
