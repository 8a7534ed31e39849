// Whose a process on a GPU is, and whether it belongs there. The monitor and `status` judge alike.
#pragma once

#include "holds/observed.h"
#include "launch/leases/activity.h"
#include "plan/grant.h"

namespace gpufence::monitor {

// Of a lease whose record is lost, or a job whose owner has no account here.
inline constexpr uid_t kUnknownUser = UINT32_MAX;

struct GpuProcess {
  GpuRef gpu;
  ProcessId id;
  std::optional<uid_t> uid;          // none where /proc does not show it; for a subordinate uid, its user
  std::vector<std::string> part_of;  // holds, as Hold::record_name names them
  std::optional<Job> job;            // as its cgroup or its own variables say
  bool computes = true;
  uint64_t memory = 0;
  bool is_spared = false;  // the monitor saw it there before the GPU was held
};

// `passes` give the subordinate uids.
GpuProcess identify(const Node& node, const GpuUser& user, const std::vector<Hold>& holds,
                    const std::vector<Pass>& passes = {});

// The rest do no I/O.
// A lease or a job that has GPUs, as opposed to a reservation or a drain.
bool is_run(const Hold& hold);
bool covers(const Node& node, const Hold& hold, const GpuRef& gpu);
bool is_part_of(const GpuProcess& process, const Hold& hold);
// A process in a job or lease is judged by that, and any other by its user.
bool trespasses(const Node& node, const GpuProcess& process, const std::vector<Hold>& holds);

}  // namespace gpufence::monitor
