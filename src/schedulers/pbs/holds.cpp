#include "schedulers/pbs/holds.h"

#include "base/files.h"
#include "fence/cgroup_tree.h"
#include "holds/adapters.h"
#include "schedulers/allocate.h"
#include "schedulers/hook.h"
#include "schedulers/pbs/grant.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

// Kills nothing: PBS may only have named the job's file otherwise.
Result<void> release_if_empty(const Site& site, const Hold& hold) {
  if (!hold.cgroup.path.empty() && !TRY(members_of(hold.cgroup)).empty())
    return fail("processes are still in the cgroup {}", hold.cgroup.path);
  return release(site, hold.kind, hold.id, "a missed end");
}

// A job is lost when the MOM has no file for it, and no process is left in its cgroup. With a `witness`, a
// job that the MOM is known to have, nothing is released unless that job's file is where we look.
Result<void> release_lost(const Site& site, const std::string& mom_home, const std::string& witness) {
  const Fd jobs = TRY(open_directory(mom_home + "/mom_priv/jobs"));
  const auto is_lost = [&](const std::string& id) {
    return !exists(id + ".JB", jobs.get()) && errno == ENOENT;
  };
  if (!witness.empty() && is_lost(witness)) return {};
  const Ledger::Listing listing = TRY(site.ledger.list("pbs"));
  for (const Hold& hold : listing.holds) {
    if (!is_lost(hold.id)) continue;
    if (Result<void> released = release_if_empty(site, hold); !released) {
      log_error(text("PBS job {} has no file in mom_priv/jobs, but keeps its GPUs", hold.id),
                released.take_error().hint("if PBS no longer has the job, end its processes"));
    }
  }
  return {};
}

Result<std::string> mom_home() {
  const std::optional<std::string> home = find_pbs_mom_home(Environment::current());
  if (!home) return fail("cannot find PBS_HOME in pbs.conf");
  return *home;
}

}  // namespace

Result<Grant> settle_pbs_gpus(const Site& site, const PbsJob& job, const std::optional<Hold>& earlier) {
  const std::string home = TRY(mom_home());
  const size_t count = TRY(count_local_gpus(job));
  if (std::optional<Grant> chosen = TRY(stock_hook_grant(site.node, home, job.id))) return *chosen;
  // The count differs where the record is left from an earlier run of the job.
  if (earlier && earlier->gpus.size() == count) return recorded_pbs_grant(site.node, job.id, earlier->gpus);
  if (count == 0) return Grant{pbs_scheduler().job(job.id)};
  if (earlier) TRY(release(site, earlier->kind, earlier->id, "a missed end"));
  TRY(release_lost(site, home, job.id));
  Result<std::vector<GpuRef>> free = allocate_gpus(site, count, pbs_scheduler().title);
  if (!free && free.error().code == EBUSY)
    return free.take_error().hint(
        "check the node's resources_available.ngpus, and that a suspended job does not release ngpus");
  return Grant{pbs_scheduler().job(job.id), TRY(std::move(free))};
}

Result<void> release_pbs_job(const std::string& job_id) {
  const Site site = TRY(open_site(read_adapter_settings().config, false));
  return end_job(site, "pbs", job_id, "exit");
}

Result<void> release_lost_pbs_jobs() {
  const Site site = TRY(open_site(read_adapter_settings().config, false));
  const Ledger::Lock lock = TRY(site.ledger.lock());
  return release_lost(site, TRY(mom_home()), "");
}

}  // namespace gpufence
