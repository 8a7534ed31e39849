#include "schedulers/pbs/holds.h"

#include <sys/file.h>

#include "base/files.h"
#include "base/text.h"
#include "holds/adapter.h"
#include "launch/launch.h"
#include "schedulers/pbs/cgroup.h"
#include "schedulers/pbs/grant.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

Result<void> release(const Hold& hold) {
  if (const auto fence = fence_of(hold)) TRY(remove_pbs_cgroup(*fence));
  return Ledger().remove(hold.kind, hold.id);
}

// Kills nothing: PBS may only have named the job's file otherwise.
Result<void> release_if_empty(const Hold& hold) {
  if (const auto fence = fence_of(hold)) TRY(remove_empty_pbs_cgroup(*fence));
  return Ledger().remove(hold.kind, hold.id);
}

// A job is lost when the MOM has no file for it, and no process is left in its cgroup. With a `witness`, a
// job that the MOM is known to have, nothing is released unless that job's file is where we look.
Result<void> release_lost(const std::string& mom_home, const std::string& witness) {
  const Fd jobs = TRY(open_directory(mom_home + "/mom_priv/jobs"));
  const auto is_lost = [&](const std::string& id) {
    return !exists(id + ".JB", jobs.get()) && errno == ENOENT;
  };
  if (!witness.empty() && is_lost(witness)) return {};
  const Ledger::Listing listing = TRY(Ledger().list("pbs"));
  for (const Hold& hold : listing.holds) {
    if (!is_lost(hold.id)) continue;
    if (Result<void> released = release_if_empty(hold); !released) {
      log_error(text("PBS job {} has no file in mom_priv/jobs, but keeps its GPUs", hold.id),
                released.take_error().hint("if PBS no longer has the job, end its processes"));
    }
  }
  return {};
}

Result<std::vector<GpuRef>> choose_free(const Node& node, size_t count) {
  const Ledger::Listing listing = TRY(Ledger().list());
  if (!listing.damaged.empty())
    return Error(listing.damaged.front()).context("cannot tell which GPUs are free");
  std::vector<GpuRef> free = reachable_gpus(node);
  std::erase_if(free, [&](const GpuRef& ref) {
    return node[ref.gpu].runtime == Runtime::none || !node[ref.gpu].problem.empty();
  });
  // NVIDIA's first, and Intel's last: one that is built into the processor is not what the site counted.
  std::stable_sort(free.begin(), free.end(), [&](const GpuRef& a, const GpuRef& b) {
    return node[a.gpu].runtime < node[b.gpu].runtime;
  });
  const size_t usable = free.size();
  std::vector<std::string> holders;
  for (const Hold& hold : listing.holds) {
    if (!hold.from_scheduler || hold.gpus.empty()) continue;
    holders.push_back(hold.job);
    for (const std::string& address : hold.gpus) {
      const auto held = node.at_address(address);
      std::erase_if(free, [&](const GpuRef& ref) { return held && !common_gpus({ref}, {*held}).empty(); });
    }
  }
  if (free.size() >= count) return std::vector(free.begin(), free.begin() + static_cast<long>(count));
  return fail("PBS gave the job {} on {}, where {} of {} are free", counted(count, "GPU"), host_name(),
              free.size(), usable)
      .hint(holders.empty() ? "no other job holds one" : "the others are held by: " + join(holders, ", "))
      .hint("check the node's resources_available.ngpus, and that a suspended job does not release ngpus");
}

}  // namespace

Result<Fd> lock_pbs_holds() {
  const std::string folder(parent_path(kLedgerFolder));
  TRY(make_directories(folder, 0755));
  Fd lock(open((folder + "/pbs.lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock || flock(lock.get(), LOCK_EX) != 0) return fail_errno("cannot lock {}/pbs.lock", folder);
  return lock;
}

std::optional<CgroupFence> fence_of(const Hold& hold) {
  const auto kind = fence_named(hold.fence);
  return kind ? std::optional(CgroupFence{*kind, hold.cgroup}) : std::nullopt;
}

Result<Grant> settle_pbs_gpus(const Node& node, const PbsJob& job, const std::optional<Hold>& earlier) {
  const std::optional<std::string> home = find_pbs_mom_home(Environment::current());
  if (!home) return fail("cannot find PBS_HOME in pbs.conf");
  const size_t count = TRY(count_local_gpus(job));
  if (std::optional<Grant> chosen = TRY(stock_hook_grant(node, *home, job.id))) return *chosen;
  // The count differs where the record is left from an earlier run of the job.
  if (earlier && earlier->gpus.size() == count) return recorded_pbs_grant(node, job.id, earlier->gpus);
  if (count == 0) return Grant{pbs_scheduler().job(job.id)};
  if (earlier) TRY(Ledger().remove(earlier->kind, earlier->id));
  TRY(release_lost(*home, job.id));
  return Grant{pbs_scheduler().job(job.id), TRY(choose_free(node, count))};
}

Result<void> release_pbs_job(const std::string& job_id) {
  const Fd lock = TRY(lock_pbs_holds());
  const Result<std::optional<Hold>> hold = Ledger().find("pbs", job_id);
  if (!hold) return Ledger().remove("pbs", job_id);  // a damaged record would block every later job
  return *hold ? release(**hold) : Result<void>();
}

Result<void> release_lost_pbs_jobs() {
  const std::optional<std::string> home = find_pbs_mom_home(Environment::current());
  if (!home) return fail("cannot find PBS_HOME in pbs.conf");
  const Fd lock = TRY(lock_pbs_holds());
  return release_lost(*home, "");
}

}  // namespace gpufence
