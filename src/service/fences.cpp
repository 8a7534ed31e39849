#include "service/fences.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "holds/admit.h"
#include "holds/refusals.h"
#include "process/proc_files.h"
#include "schedulers/witness.h"

namespace gpufence {
namespace {

constexpr size_t kLongestJobId = 64;

// Its owner can already freeze or kill whatever is in it, and cannot leave a fence on it.
Result<std::optional<Cgroup>> highest_owned_cgroup(const CgroupPaths& paths, uid_t uid) {
  std::optional<Cgroup> highest;
  if (uid == 0 || !paths.v2 || !paths.v2_manager.empty()) return highest;
  for (std::string_view at = *paths.v2; at.size() > 1; at = parent_path(at)) {
    const Cgroup cgroup{CgroupVersion::v2, std::string(at)};
    Result<Fd> directory = open_cgroup(cgroup);
    if (!directory && directory.error().code == ENODEV) break;
    struct stat status {};
    if (fstat(TRY(std::move(directory)).get(), &status) != 0)
      return fail_errno("cannot examine the cgroup {}", at);
    if (status.st_uid == uid) highest = cgroup;
  }
  return highest;
}

// The caller is a scheduler's job only if one of root's starters is its parent. The adapter is the first
// thing that a starter runs, so the first request settles the job's GPUs, and the job cannot add to them
// later.
Result<Hold> hold_for(const Site& site, const Caller& caller, const Json& request,
                      std::vector<std::string> gpus) {
  Hold hold{.kind = kFenceOnly, .uid = caller.uid(), .gpus = std::move(gpus)};
  const Witness* witness = find_witness(text_at(request, "scheduler"));
  if (witness == nullptr || witness->starter.empty()) return hold;
  hold.kind = witness->name;
  hold.job = text_at(request, "job");
  if (hold.job.size() > kLongestJobId) return fail("the job id is longer than {} bytes", kLongestJobId);

  const ProcessId parent = identify_process(TRY(caller.status()).parent);
  const std::optional<ProcStatus> starter = proc_status(parent.pid);
  if (!starter || starter->name != witness->starter || starter->uid != 0 || !is_alive(parent)) return hold;
  hold.id = text("{}-{}", parent.pid, parent.start_tick);
  hold.said_by = SaidBy::scheduler;
  hold.leader = parent;
  return TRY(site.ledger.find(hold.kind, hold.id)).value_or(hold);
}

Result<std::vector<GpuRef>> gpus_in(const Site& site, const Json& request) {
  const std::optional<std::vector<std::string>> addresses = strings_in(member(request, "gpus"));
  if (!addresses) return fail("the request lacks a list of GPUs");
  return gpus_at(site.node, *addresses);
}

Json answer_for(const Admitted& admitted) {
  return {{"fence", name_of(admitted.fenced ? fence_on(*admitted.fenced) : FenceKind::env)},
          {"cgroup", admitted.fenced.value_or(Cgroup{}).path}};
}

}  // namespace

std::optional<Hold> unfenced_lease_of(const Site& site, const Caller& caller) {
  for (Hold& lease : site.ledger.list(kLease).value_or({}).holds) {
    if (lease.leader == caller.process() && lease.uid == caller.uid() && lease.fence.empty())
      return std::move(lease);
  }
  return std::nullopt;
}

Result<Json> fence_lease(const Site& site, const Hold& lease, const Json& request) {
  return answer_for(TRY(admit(site, {.hold = lease,
                                     .gpus = TRY(gpus_in(site, request)),
                                     .placement = Placement{.existing = lease.cgroup},
                                     .is_command = true})));
}

Result<Json> fence_caller(const Site& site, const Caller& caller, const Json& request) {
  const std::vector<GpuRef> gpus = TRY(gpus_in(site, request));
  const PinnedCaller pinned = TRY(PinnedCaller::pin(caller));
  Placement placement{
      .parent = note_managers(TRY(caller.cgroups())), .pid = caller.process().pid, .uid = caller.uid()};
  if (is_true_at(request, "on_owned_cgroup"))
    placement.existing = TRY(highest_owned_cgroup(placement.parent, caller.uid()));

  const Hold hold = TRY(hold_for(site, caller, request, site.node.addresses_of(gpus)));
  const bool is_command = find_witness(text_at(request, "scheduler")) == nullptr;
  Result<Admitted> admitted = admit(site, {"", hold, gpus, placement, is_command});
  if (!admitted && hold.is_schedulers()) count_refusal(site.ledger, site.config.mode);
  return answer_for(TRY(std::move(admitted)));
}

}  // namespace gpufence
