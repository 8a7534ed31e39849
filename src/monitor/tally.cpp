#include "monitor/tally.h"

#include "base/text.h"

namespace gpufence::monitor {
namespace {

// After a longer gap, as while the service was down, nobody knows what a GPU did meanwhile.
constexpr int64_t kLongestGapS = 90;

HoldUse use_of(const Node& node, const Hold& hold, const Figures& figures) {
  HoldUse use{.idle_since = hold.since};
  for (const std::string& address : hold.gpus) {
    const auto idle = figures.idle_since.find(address);
    const bool is_idle = use.idle_since != 0 && idle != figures.idle_since.end();
    use.idle_since = is_idle ? std::max(use.idle_since, idle->second) : 0;
  }
  std::map<std::string, uint64_t> on_gpu;
  for (const GpuProcess& process : figures.processes) {
    if (!is_part_of(process, hold) || !covers(node, hold, process.gpu)) continue;
    use.memory = std::max(use.memory, on_gpu[node.address_of(process.gpu)] += process.memory);
    use.computes = true;
  }
  return use;
}

}  // namespace

void tally(const Node& node, const std::vector<Hold>& holds, const Figures& earlier, int64_t now,
           Figures& figures) {
  const int64_t elapsed = figures.taken_ms / 1000 - earlier.taken_ms / 1000;
  for (const GpuLoad& load : figures.loads) {
    if (load.busy_percent != 0U) continue;
    const std::string address = node.address_of(load.gpu);
    const auto before = earlier.idle_since.find(address);
    const bool goes_on = elapsed <= kLongestGapS && before != earlier.idle_since.end();
    figures.idle_since[address] = goes_on ? before->second : now;
  }
  for (const Hold& hold : holds) {
    if (!is_run(hold)) continue;
    HoldUse& use = figures.uses[hold.record_name()] = use_of(node, hold, figures);
    if (const auto before = earlier.uses.find(hold.record_name()); before != earlier.uses.end())
      use.idle_seconds = before->second.idle_seconds;
    if (use.idle_since != 0)
      use.idle_seconds += std::clamp<int64_t>(now - use.idle_since, 0, std::max<int64_t>(elapsed, 0));
  }
}

bool is_stale(const Hold& lease, const Figures& figures, bool has_leader, int64_t now) {
  constexpr int64_t kLongIdleS = 300;
  const auto found = figures.uses.find(lease.record_name());
  const HoldUse use = found != figures.uses.end() ? found->second : HoldUse{};
  return (use.idle_since != 0 && now - use.idle_since >= kLongIdleS) || (!has_leader && !use.computes);
}

std::vector<Trespass> tally_trespasses(const Node& node, const std::vector<GpuProcess>& trespassers,
                                       const std::vector<Hold>& holds, const std::vector<Trespass>& earlier,
                                       int64_t now) {
  std::vector<Trespass> all;
  for (const GpuProcess& process : trespassers) {
    if (!process.uid) continue;
    const auto is_its = [&](const Trespass& trespass) { return trespass.process == process.id; };
    auto trespass = std::find_if(all.begin(), all.end(), is_its);
    if (trespass == all.end()) {
      const auto before = std::find_if(earlier.begin(), earlier.end(), is_its);
      trespass =
          all.insert(all.end(), before != earlier.end()
                                    ? *before
                                    : Trespass{.process = process.id, .uid = *process.uid, .start = now});
    }
    if (const std::string id = node.id_of(process.gpu); !contains(trespass->gpus, id))
      trespass->gpus.push_back(id);
    for (const Hold& hold : holds) {
      if (!hold.is_schedulers() || !is_part_of(process, hold)) continue;
      trespass->scheduler = hold.kind;
      trespass->job = hold.job;
    }
  }
  return all;
}

}  // namespace gpufence::monitor
