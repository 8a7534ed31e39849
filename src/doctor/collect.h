// Collecting the facts about a process. No device is opened and no library is loaded.
#pragma once

#include "doctor/facts.h"

namespace gpufence::doctor {

inline constexpr const char* kNvidiaControl = "/dev/nvidiactl";
inline constexpr const char* kNvidiaUvm = "/dev/nvidia-uvm";
inline constexpr const char* kAmdControl = "/dev/kfd";

// Leaves the caller where the process stands (doctor/target.h), so it is for a child that then exits.
// Can block on a stuck driver, and `with_libraries` on a stuck file system.
Result<Facts> collect_facts(pid_t pid, bool with_libraries);

// Fills in whose GPUs are whose, given the process and the node. With the rights of the process's owner.
void collect_grant(Facts& facts);

}  // namespace gpufence::doctor
