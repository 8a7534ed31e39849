#include "schedulers/recorded.h"

#include "holds/ledger.h"

namespace gpufence {

Result<std::optional<Grant>> recorded_grant(const Node& node, const Job& job) {
  const Ledger ledger;
  const std::optional<Hold> hold = TRY(ledger.find(job.scheduler, job.id));
  if (!hold || !hold->is_schedulers()) return std::optional<Grant>();
  Result<std::vector<GpuRef>> gpus = gpus_at(node, hold->gpus);
  if (!gpus) return gpus.take_error().context(describe(job));
  return std::optional(Grant{job, gpus.take(), ledger.path_of(job.scheduler, job.id)});
}

Result<std::vector<std::string>> recorded_jobs(std::string_view scheduler, uid_t uid) {
  std::vector<std::string> ids;
  const Ledger::Listing listing = TRY(Ledger().list(std::string(scheduler)));
  for (const Hold& hold : listing.holds) {
    if (hold.is_schedulers() && hold.uid == uid) ids.push_back(hold.id);
  }
  return ids;
}

}  // namespace gpufence
