#include "schedulers/gridengine/holds.h"

#include <pwd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "fence/usable.h"
#include "holds/adapters.h"
#include "node/driverless.h"
#include "node/lazy_nodes.h"
#include "process/exit_watch.h"
#include "schedulers/allocate.h"
#include "schedulers/gridengine/grant.h"
#include "schedulers/hook.h"
#include "schedulers/scheduler.h"

namespace gpufence::gridengine {
namespace {

constexpr const char* kKind = "gridengine";

// Each task of a parallel job has a shepherd of its own, and they end in any order.
Result<bool> has_shepherd(const Hold& hold) {
  if (is_alive(hold.leader)) return true;
  if (hold.cgroup.path.empty()) return false;
  const std::vector<pid_t> members = TRY(members_of(hold.cgroup));
  return std::any_of(members.begin(), members.end(), [](pid_t pid) {
    const std::optional<ProcStatus> status = proc_status(pid);
    return status && status->uid == 0 && status->name == kShepherd;
  });
}

// Grid Engine may start the next job before the last one's watcher has run, so each start does this too.
Result<void> release_ended_jobs(const Site& site) {
  const Ledger::Lock lock = TRY(site.ledger.lock());
  const Ledger::Listing listing = TRY(site.ledger.list(kKind));
  for (const Hold& hold : listing.holds) {
    if (hold.is_schedulers() && !has_shepherd(hold).value_or(true))
      log_failure(text("Grid Engine job {} keeps its GPUs", hold.id), end_job(site, kKind, hold.id, "exit"));
  }
  return {};
}

Result<void> watch(const ExitWatch& shepherd) {
  setsid();
  prctl(PR_SET_NAME, "gpufence-watch");
  if (chdir("/") != 0) return fail_errno("cannot leave the job's folder");
  shepherd.wait(-1);
  return release_ended_jobs(TRY(open_site(read_adapter_settings().config, false)));
}

// An epilog would not run once the shepherd has been killed, nor for a parallel task. The watcher starts
// before the fence, so that it is outside the job's cgroup, and is not the child of the shepherd, which reaps
// its own.
Result<void> start_watcher() {
  ExitWatch self;
  self.add(getpid());
  const pid_t child = fork();
  if (child == 0) {
    const pid_t watcher = fork();
    if (watcher == 0) log_failure("Grid Engine", without_exceptions([&] { return watch(self); }));
    _exit(watcher < 0 ? 1 : 0);
  }
  int status = 1;
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) return fail("cannot start the process that frees the job's GPUs");
  return {};
}

Result<Grant> settle_gpus(const Site& site, Job job, const Share& share, const std::optional<Hold>& earlier) {
  if (earlier) return Grant{std::move(job), TRY(gpus_at(site.node, earlier->gpus))};
  if (!share.names.empty() || share.count == 0)
    return Grant{std::move(job), TRY(gpus_named(site.node, share.names))};
  Result<std::vector<GpuRef>> free = allocate_gpus(site, share.count, job.title);
  if (!free && free.error().code == EBUSY)
    return free.take_error().hint("the administrator must correct this host's complex_values");
  return Grant{std::move(job), TRY(std::move(free))};
}

}  // namespace

Result<std::vector<VariableChange>> admit_shepherd(Site& site, const ActiveJob& job, const Share& share) {
  if (share.names.empty() && share.count == 0 && can_go_unfenced(site.node))
    return std::vector<VariableChange>();
  const passwd* owner = getpwnam(job.setting("job_owner").c_str());
  if (owner == nullptr) return fail("this node has no user '{}'", job.setting("job_owner"));
  const uid_t uid = owner->pw_uid;
  const std::string id = job.id();
  make_lazy_nodes(site.node);
  TRY(start_watcher());
  prctl(PR_SET_NAME, kShepherd);  // for has_shepherd, until the real one runs

  const Ledger::Lock lock = TRY(site.ledger.lock());
  TRY(release_ended_jobs(site));
  const std::optional<Hold> earlier = TRY(site.ledger.find(kKind, id));
  if (earlier && (earlier->uid != uid || !TRY(has_shepherd(*earlier))))
    return fail("an earlier job with the number {} still has processes on this node", id);
  const Grant grant = TRY(resolve_with_uuids(
      site.node, [&] { return settle_gpus(site, gridengine_scheduler().job(id), share, earlier); }));

  Hold hold{kKind, id, uid, id, site.node.addresses_of(grant.gpus), SaidBy::scheduler};
  hold.leader = earlier && is_alive(earlier->leader) ? earlier->leader : identify_process(getpid());
  Placement placement{
      .parent = TRY(cgroups_of(0)), .is_outside = true, .own_name = text("{}{}", kCgroupPrefix, id)};
  if (earlier && !earlier->cgroup.path.empty()) placement.existing = earlier->cgroup;
  if (site.config.mode == Mode::enforce) TRY(require_usable(site.node, grant));
  const Admitted admitted = TRY(admit(site, {describe(*grant.job), hold, grant.gpus, placement}));
  if (!admitted.fenced) return std::vector<VariableChange>();
  return job_variables(site, grant, grant.gpus, fence_on(*admitted.fenced),
                       {getpid(), uid, job.environment()});
}

}  // namespace gpufence::gridengine
