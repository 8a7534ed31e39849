#include "service/endings.h"

#include "holds/leftovers.h"
#include "process/identity.h"

namespace gpufence {

std::vector<Hold> Endings::find(const std::vector<Hold>& holds, const std::set<pid_t>& others) {
  std::vector<Hold> ended;
  std::map<std::string, Fd> watched;
  for (const Hold& hold : holds) {
    if (!hold.ends_with_its_processes()) continue;
    const std::string key = hold.record_name();
    if (auto known = watched_.extract(key)) {
      watched.insert(std::move(known));
      continue;
    }
    // A hold that cannot be examined lasts. So does one whose process ends just now, until it is looked at
    // again.
    for (bool is_settled = false; !is_settled;) {
      const Result<std::optional<pid_t>> live = live_process_of(hold, others);
      if (live && !*live) ended.push_back(hold);
      Fd process = live && *live ? open_process(**live) : Fd();
      is_settled = !live || !*live || process || errno != ESRCH;
      if (process && hold.kind == kLease && **live != hold.leader.pid) found_leftovers = true;
      if (process) watched[key] = std::move(process);
    }
  }
  watched_ = std::move(watched);
  return ended;
}

std::vector<pollfd> Endings::descriptors() const {
  std::vector<pollfd> all;
  all.reserve(watched_.size());
  for (const auto& [key, process] : watched_) all.push_back({process.get(), POLLIN, 0});
  return all;
}

void Endings::forget(int descriptor) {
  std::erase_if(watched_, [&](const auto& entry) { return entry.second.get() == descriptor; });
}

}  // namespace gpufence
