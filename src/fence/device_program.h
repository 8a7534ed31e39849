// The cgroup v2 fence: a BPF program that refuses to open the plan's closed devices.
#pragma once

#include "base/result.h"
#include "plan/plan.h"

namespace gpufence {

// Makes the plan hold in the cgroup `cgroup` (a directory descriptor) and below it, as attach_program does.
// Attaches nothing where this plan is attached already.
Result<void> attach_device_program(int cgroup, const Plan& plan);

}  // namespace gpufence
