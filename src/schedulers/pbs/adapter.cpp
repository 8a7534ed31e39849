#include "schedulers/pbs/adapter.h"

#include <pwd.h>

#include <ctime>

#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "fence/usable.h"
#include "holds/adapters.h"
#include "node/driverless.h"
#include "node/lazy_nodes.h"
#include "process/proc_files.h"
#include "schedulers/pbs/grant.h"
#include "schedulers/pbs/holds.h"

namespace gpufence {
namespace {

using Changes = std::vector<VariableChange>;

// A user can give any name to a cgroup in a subtree that is delegated to them.
bool is_roots(const Cgroup& cgroup) {
  const Result<Fd> directory = open_cgroup(cgroup);
  return directory && open_roots_cgroup(directory->get(), ".");
}

// The cgroup that the stock hook made for the job, if `pid` is in one, else the job's own from an earlier
// task, else a new child of the MOM's. Never a child of the stock hook's, which moves a whole session back up
// at each pbs_attach.
Result<Placement> place(const std::string& job_id, pid_t pid, const std::optional<Hold>& earlier) {
  Placement placement{.parent = TRY(cgroups_of(0)),
                      .pid = pid,
                      .is_outside = true,
                      .own_name = text("{}{}", kPbsCgroupPrefix, job_id)};
  if (earlier && !earlier->cgroup.path.empty() && open_cgroup(earlier->cgroup))
    placement.existing = earlier->cgroup;
  const CgroupPaths task = TRY(cgroups_of(pid));
  for (const CgroupVersion version : {CgroupVersion::v1, CgroupVersion::v2}) {
    const auto around = pbs_cgroup_around(task.in(version).value_or(""));
    if (around && around->job_id == job_id && is_roots({version, around->path}))
      placement.existing = {version, around->path};
  }
  return placement;
}

// PBS follows a task by its session. Another pass finds what was forked during the last.
Result<void> move_session(const Cgroup& fence, pid_t pid, uid_t uid) {
  constexpr int kMostPasses = 10;
  const pid_t session = getsid(pid);
  bool moved_some = session > 1;
  for (int pass = 0; pass < kMostPasses && moved_some; ++pass) {
    moved_some = false;
    const std::vector<pid_t> all = TRY(list_processes());
    for (const pid_t other : all) {
      if (getsid(other) != session || process_state(other) == 'Z' || !is_owned_by(other, uid)) continue;
      moved_some = move_into(fence, other).value_or(false) || moved_some;
    }
  }
  return {};
}

// `inherited` is null for pbs_attach.
Result<Changes> admit_process(Site& site, const PbsJob& job, pid_t pid, const Environment* inherited) {
  if (!is_pbs_job_id(job.id)) return fail("'{}' is not a PBS job id", job.id);
  const passwd* owner = getpwnam(job.user.c_str());
  if (owner == nullptr) return fail("this node has no user '{}'", job.user);
  const uid_t uid = owner->pw_uid;
  if (can_go_unfenced(site.node) && TRY(count_local_gpus(job)) == 0) return Changes{};
  make_lazy_nodes(site.node);

  const Ledger::Lock lock = TRY(site.ledger.lock());
  // The user names the process to attach, and the MOM checks whose it is only after the hooks have run.
  const auto require_owner = [&]() -> Result<void> {
    if (inherited != nullptr || is_owned_by(pid, uid)) return {};
    return fail("{} has no process {}", job.user, pid);
  };
  TRY(require_owner());
  const std::optional<Hold> earlier = TRY(site.ledger.find("pbs", job.id));
  const Grant grant = TRY(resolve_with_uuids(site.node, [&] { return settle_pbs_gpus(site, job, earlier); }));
  const Hold hold{"pbs", job.id, uid, job.id, site.node.addresses_of(grant.gpus), SaidBy::scheduler};
  const Placement placement = TRY(place(job.id, pid, earlier));
  TRY(require_owner());  // again, since the id may have passed to another process meanwhile
  const Admitted admitted =
      TRY(admit(site, {text("PBS job {} of {}", job.id, job.user), hold, grant.gpus, placement}));
  if (!admitted.fenced) return Changes{};
  if (inherited != nullptr)
    return job_variables(site, grant, grant.gpus, fence_on(*admitted.fenced), {pid, uid, *inherited});
  TRY(move_session(*admitted.fenced, pid, uid));
  return Changes{};
}

Result<Changes> enter_as_mode_says(const PbsJob& job, pid_t pid, const Environment* inherited) {
  Changes changes;
  const Result<void> entered =
      as_mode_says(read_adapter_settings().config, text("would refuse PBS job {} of {}", job.id, job.user),
                   [&](Site& site) -> Result<void> {
                     changes = TRY(admit_process(site, job, pid, inherited));
                     return {};
                   });
  log_failure("PBS job " + job.id, entered);
  if (!entered) return entered.error();
  return changes;
}

}  // namespace

Result<Changes> launch_in_pbs_job(const PbsJob& job, pid_t pid, const Environment& inherited) {
  return enter_as_mode_says(job, pid, &inherited);
}

Result<void> attach_to_pbs_job(const PbsJob& job, pid_t pid) {
  TRY(enter_as_mode_says(job, pid, nullptr));
  return {};
}

}  // namespace gpufence
