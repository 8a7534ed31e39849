// Looking at a process, or at the node. Whatever could block is done by a child with a time limit.
#pragma once

#include <sys/types.h>

#include "base/result.h"
#include "schedulers/adviser.h"

namespace gpufence::doctor {

// The report (doctor/report.h) on that process, with its "pid".
Result<Json> examine_process(pid_t pid);

// Whether the settings load, the GPUs can be read, the adapters fit, and a fence can be set.
NodeHealth examine_node();

// Fails, soon, where the drivers' files cannot be read or a read of them does not return.
Result<void> require_answering_drivers();

}  // namespace gpufence::doctor
