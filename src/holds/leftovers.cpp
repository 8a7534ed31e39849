#include "holds/leftovers.h"

#include "fence/cgroup_tree.h"
#include "process/marked.h"

namespace gpufence {

Result<std::optional<pid_t>> live_process_of(const Hold& hold, const std::set<pid_t>& others) {
  if (is_alive(hold.leader)) return std::optional(hold.leader.pid);
  for (const Cgroup& cgroup : {hold.cgroup, hold.containers}) {
    const std::vector<pid_t> members = cgroup.path.empty() ? std::vector<pid_t>() : TRY(members_of(cgroup));
    if (!members.empty()) return std::optional(members.front());
  }
  const std::map<uint64_t, pid_t> marked =
      TRY(find_marked(hold.mark == 0 ? std::vector<uint64_t>() : std::vector{hold.mark}, others));
  return marked.empty() ? std::nullopt : std::optional(marked.begin()->second);
}

}  // namespace gpufence
