// The kernel gives one error for the guard and for a fence, so the guard's notice and the ledger tell them
// apart.
#include "base/text.h"
#include "base/users.h"
#include "doctor/collect.h"
#include "holds/ledger.h"
#include "node/guard_notice.h"

namespace gpufence::doctor {

void collect_guard(Facts& facts) {
  const std::optional<GuardNotice> notice = read_guard_notice();
  const bool is_exempt = facts.process.uid == 0 && facts.container.empty();
  // The guard never closes a shared node, so a cgroup that does is the better explanation.
  if (!notice || is_exempt || facts.verdict(kNvidiaControl) == Verdict::denied_by_cgroup) return;
  const std::vector<Hold> holds = Ledger().list().value_or({}).holds;
  for (const GpuRef& ref : facts.node.whole_gpus()) {
    const Gpu& gpu = facts.node[ref.gpu];
    if (!contains(notice->closed, gpu.address)) continue;
    const std::vector<DeviceNode> nodes = facts.node.nodes_of(ref);
    const auto is_denied = [&](const DeviceNode& device) {
      return facts.verdict(device.path) == Verdict::denied_by_cgroup;
    };
    if (std::none_of(nodes.begin(), nodes.end(), is_denied)) continue;
    GuardedGpu guarded{ref};
    bool is_own = false;
    for (const Hold& hold : holds) {
      const auto is_part = [&](const std::string& address) {
        return address.substr(0, address.find('/')) == gpu.address;
      };
      if (!hold.is_established() || std::none_of(hold.gpus.begin(), hold.gpus.end(), is_part)) continue;
      is_own = is_own || hold.uid == facts.process.uid;
      guarded.holders.push_back(text("{} ({} {})", user_name(hold.uid),
                                     hold.is_schedulers() ? "job" : hold.kind,
                                     hold.job.empty() ? hold.id : hold.job));
    }
    if (!is_own) facts.guarded.push_back(std::move(guarded));
  }
}

}  // namespace gpufence::doctor
