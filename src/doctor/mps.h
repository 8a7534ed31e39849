// Whether a process's CUDA would go through an MPS daemon, and whose.
#pragma once

#include "doctor/facts.h"
#include "doctor/root.h"

namespace gpufence::doctor {

// With the rights of the process's owner.
void collect_mps(const Root& root, Facts& facts);

}  // namespace gpufence::doctor
