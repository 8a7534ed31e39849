// Collecting the facts about a process. No device is opened and no library is loaded.
#pragma once

#include "doctor/facts.h"
#include "doctor/target.h"

namespace gpufence::doctor {

inline constexpr const char* kNvidiaControl = "/dev/nvidiactl";
inline constexpr const char* kNvidiaUvm = "/dev/nvidia-uvm";
inline constexpr const char* kAmdControl = "/dev/kfd";

// Leaves the caller where the process stands (doctor/target.h), so it is for a child that then exits.
// Can block on a stuck driver, and `with_libraries` on a stuck file system.
Result<Facts> collect_facts(const Target& target, bool with_libraries);

// What is true of any process on the node that has no variables and no fence.
Facts collect_node_facts(const Node& node, bool with_libraries);

// Fills in which of the GPUs that a cgroup denies the process are closed by the guard, and who holds them.
void collect_guard(Facts& facts);

// Fills in whose GPUs are whose, given the process and the node. With the rights of the process's owner.
void collect_grant(Facts& facts);

}  // namespace gpufence::doctor
