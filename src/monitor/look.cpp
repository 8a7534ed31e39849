#include "monitor/look.h"

#include "base/text.h"
#include "launch/leases/activity.h"
#include "launch/leases/board.h"
#include "process/proc_files.h"
#include "schedulers/jobs.h"

namespace gpufence {
namespace {

constexpr int kNvmlLimitMs = 1000;
constexpr uid_t kLastSystemUid = 999;

// A program opens its GPU again whenever it needs more memory, so closing the GPU would crash it.
void add_work_in_progress(const Node& node, const Observed& earlier, Observed& observed) {
  for (const Pass& pass : earlier.passes) {
    if (pass.kind == Pass::Kind::process &&
        is_alive({static_cast<pid_t>(pass.first), static_cast<int64_t>(pass.last)}))
      observed.passes.push_back(pass);
  }
  for (const GpuUser& user :
       find_computing(node, node.smallest_parts(node.whole_gpus()), kNvmlLimitMs).users) {
    const std::string address = observed.in_use.emplace_back(node.address_of(user.gpu));
    const std::optional<ProcStatus> status = proc_status(user.pid);
    const auto is_its = [&](const Pass& pass) {
      return pass.kind == Pass::Kind::process && pass.gpu == address &&
             pass.first == static_cast<uint64_t>(user.pid);
    };
    if (!status || std::any_of(observed.passes.begin(), observed.passes.end(), is_its)) continue;
    observed.passes.push_back({Pass::Kind::process, address, static_cast<uint64_t>(user.pid),
                               static_cast<uint64_t>(identify_process(user.pid).start_tick), status->uid});
  }
}

}  // namespace

Result<Observed> look(const Site& site, const Observed& earlier, Occasion /*occasion*/) {
  Observed observed{.passes = {{Pass::Kind::users, "", 0, kLastSystemUid}},
                    .scheduler = running_scheduler({}).value_or("")};
  add_work_in_progress(site.node, earlier, observed);
  const std::vector<Hold> unkept = TRY(TRY(BoardReader::open("")).read_unkept_leases());
  for (const Hold& lease : unkept)
    observed.leased.insert(observed.leased.end(), lease.gpus.begin(), lease.gpus.end());
  return observed;
}

}  // namespace gpufence
