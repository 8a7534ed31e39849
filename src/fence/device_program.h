// The cgroup v2 fence: a BPF program that refuses to open the plan's closed devices.
#pragma once

#include <string>

#include "base/result.h"
#include "plan/plan.h"

namespace gpufence {

// Makes the plan hold in the cgroup `cgroup` (a directory descriptor) and below it, and keeps every program
// that held there before in force. Attaches nothing where this plan is attached already.
// The code is EBUSY where another program, here or above, was attached so as to allow no second one.
Result<void> attach_device_program(int cgroup, const Plan& plan);

// Names the device programs in force in `cgroup`; empty where there are none. Needs root.
Result<std::string> device_programs_in_force(int cgroup);

}  // namespace gpufence
