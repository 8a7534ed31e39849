#include "holds/admit.h"

#include <ctime>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "holds/guard.h"
#include "holds/history.h"

namespace gpufence {
namespace {

void note_fence(Hold& hold, const Cgroup& fenced) {
  if (hold.id.empty()) hold.id = text("{}-{:016x}", hold.uid, stable_hash(fenced.path));
  if (hold.cgroup.path.empty()) hold.cgroup = fenced;
  hold.fence = name_of(fence_on(fenced));
}

Result<void> record(const Site& site, Hold hold) {
  // A record that is left from another user's job, or from a run with other GPUs, is replaced.
  const std::optional<Hold> earlier = site.ledger.find(hold.kind, hold.id).value_or({});
  const bool goes_on = earlier && earlier->uid == hold.uid && earlier->gpus == hold.gpus;
  const bool must_exist = hold.since != 0;
  if (goes_on && hold.ended_by.empty()) hold.ended_by = earlier->ended_by;
  if (goes_on) hold.since = earlier->since;
  if (goes_on && !earlier->cgroup.path.empty()) hold.cgroup = earlier->cgroup;
  if (goes_on && hold == *earlier) return {};
  if (hold.since == 0) hold.since = time(nullptr);
  if (!goes_on && hold.is_established() && !hold.gpus.empty() && site.look != nullptr) site.look(site);

  const Ledger::Lock lock = TRY(site.ledger.lock());
  if (must_exist && !exists(site.ledger.path_of(hold.kind, hold.id)))
    return fail("its job has just ended").with_code(ESRCH);
  TRY(site.ledger.write(hold));
  const bool moves_guard = hold.is_established() && (!goes_on || hold.cgroup_ids != earlier->cgroup_ids);
  Result<void> followed = moves_guard ? follow_ledger(site) : Result<void>();
  if (!followed && !goes_on && site.ledger.remove(hold.kind, hold.id))
    log_failure("the guard", follow_ledger(site));
  return followed;
}

}  // namespace

Result<Admitted> admit(const Site& site, Admission admission) {
  const Mode mode = admission.is_command ? Mode::enforce : site.config.mode;
  Admitted admitted{make_plan(site.node, admission.gpus)};
  if (mode == Mode::off) return admitted;
  if (!admission.hold && !admission.gpus.empty())
    return fail("{} would have GPUs without a hold", admission.subject);

  if (admission.placement && mode == Mode::enforce) {
    Result<Cgroup> fenced = set_cgroup_fence(*admission.placement, admitted.plan);
    if (fenced || admission.is_command || !site.can_go_unfenced) admitted.fenced = TRY(std::move(fenced));
  }
  if (admitted.fenced && admission.hold) note_fence(*admission.hold, *admitted.fenced);
  if (admitted.fenced && site.verify != nullptr)
    TRY(site.verify(site, admission, *admitted.fenced, admitted.plan));
  if (admission.hold && !admission.hold->id.empty()) TRY(record(site, *admission.hold));
  if (admission.placement && mode == Mode::report && !admission.subject.empty() && site.report != nullptr)
    TRY(site.report(site, admission, admitted.plan));
  return admitted;
}

Result<void> release(const Site& site, const std::string& kind, const std::string& id,
                     std::string_view ended_by) {
  const std::optional<Hold> hold = site.ledger.find(kind, id).value_or({});
  const bool had_gpus = hold && hold->is_established() && !hold->gpus.empty();
  if (had_gpus && site.config.guard == Guard::all && site.look != nullptr) site.look(site);

  const Ledger::Lock lock = TRY(site.ledger.lock());
  if (hold && !exists(site.ledger.path_of(kind, id))) return {};  // the service and an adapter may both try
  TRY(site.ledger.remove(kind, id));
  if (had_gpus)
    log_failure("the history",
                add_to_history(site, *hold, hold->ended_by.empty() ? ended_by : hold->ended_by));
  if (hold) {
    for (const Cgroup& cgroup : {hold->cgroup, hold->containers}) remove_cgroup(cgroup);
  }
  return had_gpus || !hold ? follow_ledger(site) : Result<void>();
}

}  // namespace gpufence
