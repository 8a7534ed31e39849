#include "container/parent.h"

#include "base/files.h"
#include "base/json.h"
#include "fence/service_client.h"
#include "holds/ledger.h"
#include "launch/leases/lease.h"
#include "node/guard_notice.h"

namespace gpufence::container {
namespace {

std::optional<Hold> hold_of(const Job& job) {
  for (Hold& hold : Ledger().list(job.scheduler).value_or({}).holds) {
    if (hold.is_established() && hold.job == job.id) return std::move(hold);
  }
  return std::nullopt;
}

}  // namespace

std::optional<HoldFacts> find_hold(const std::optional<Job>& job, bool needs_parent) {
  const std::optional<GuardNotice> guard = read_guard_notice();
  std::optional<Hold> hold = enclosing_service_lease();
  if (!hold && job && guard) hold = hold_of(*job);
  if (!hold || hold->gpus.empty()) return std::nullopt;

  HoldFacts facts{hold->uid, guard && !guard->closed.empty(), guard && guard->tells_cgroups,
                  !hold->cgroup_ids.empty() && hold->cgroup.version == CgroupVersion::v2 &&
                      hold->cgroup.encloses(cgroups_of(0).value_or({}))};
  facts.has_cgroup_v2 = static_cast<bool>(open_cgroup({CgroupVersion::v2, "/"}));
  if (needs_parent && facts.has_cgroup_v2) {
    facts.parent = text_at(
        ask_service({{"ask", "containers"}, {"kind", hold->kind}, {"id", hold->id}}).value_or({}), "cgroup");
  }
  return facts;
}

std::string name_for_engine(const std::string& cgroup, bool uses_systemd) {
  return uses_systemd ? std::string(base_name(cgroup)) : cgroup;
}

}  // namespace gpufence::container
