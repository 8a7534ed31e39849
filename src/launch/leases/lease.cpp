#include "launch/leases/lease.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "fence/service_client.h"
#include "launch/leases/mark.h"
#include "launch/leases/roots_word.h"
#include "launch/leases/tickets.h"
#include "launch/leases/timer.h"
#include "policy/supply.h"

namespace gpufence {
namespace {

std::optional<Addresses> lease_around(const CgroupPaths& cgroups) {
  const auto is_ours = [](const std::string& path) { return has_text(path, text("/{}", kOwnCgroupPrefix)); };
  if (std::none_of(cgroups.all.begin(), cgroups.all.end(), is_ours)) return std::nullopt;
  std::vector<Hold> leases = Ledger().list(kLease).value_or({}).holds;
  for (const uint64_t mark : list_records().value_or({}).leases)
    leases.push_back(read_lease_file(mark).value_or({}).hold);
  for (Hold& lease : leases) {
    if (lease.cgroup.encloses(cgroups)) return std::move(lease.gpus);
  }
  return std::nullopt;
}

}  // namespace

Hold LeaseRequest::new_hold() const {
  return {.kind = kLease,
          .id = lease_id(terms.mark),
          .uid = geteuid(),
          .since = epoch_ms() / 1000,
          .leader = identify_process(getpid()),
          .mark = terms.mark,
          .name = terms.name};
}

Result<std::optional<Lease>> Lease::take(const Node& node, const Addresses& gpus, const LeaseRequest& request,
                                         BoardReader& reader) {
  const uint64_t mark = request.terms.mark;
  Locks locks = TRY(Locks::open());
  // In one order, so that of two launches that want the same GPUs, one gets them.
  for (const std::string& address : std::set(gpus.begin(), gpus.end())) {
    if (!TRY(locks.take(gpu_byte(request.scope, address)))) return std::optional<Lease>();
  }
  // Only with the locks in hand is it certain that neither a keeper nor the service dies unnoticed.
  Supply supply = supply_of(node, {});
  const std::vector<Hold> unkept = TRY(reader.read_unkept_leases());
  const std::vector<Hold> roots =
      request.scope.empty() ? TRY(holds_in_the_way(node, request.need)) : std::vector<Hold>();
  for (const Hold& other : unkept) supply.add(other);
  for (const Hold& other : roots) supply.add(other);
  const auto is_free = [&](const std::string& address) { return supply.parts[address].is_free(); };
  if (!std::all_of(gpus.begin(), gpus.end(), is_free) || !TRY(locks.take(lease_byte(mark))))
    return std::optional<Lease>();

  LeaseFile file{request.new_hold(), request.scope, own_origin(), epoch_ms()};
  file.hold.gpus = gpus;
  file.hold.until = request.need.seconds != 0 ? file.hold.since + request.need.seconds : 0;
  Lease lease(gpus, TRY(Keeper::start(std::move(locks), std::move(file))));
  lease.is_the_machines_ = request.scope.empty();
  TRY(start_timer(request.terms.seconds, mark, request.on_queued));
  TRY(mark_self(mark));
  return std::optional(std::move(lease));
}

void Lease::note_fence(FenceKind fence, bool closes_all) const {
  const bool is_cgroup = fence == FenceKind::cgroup1 || fence == FenceKind::cgroup2;
  if (keeper_) {
    // A launch that needs no lease could share any other fence's cgroup.
    Cgroup own{fence == FenceKind::cgroup1 ? CgroupVersion::v1 : CgroupVersion::v2};
    if (is_cgroup && is_the_machines_ && !closes_all && geteuid() == 0)
      own.path = cgroups_of(0).value_or({}).in(own.version).value_or("");
    if (!base_name(own.path).starts_with(kOwnCgroupPrefix)) own.path.clear();
    return keeper_->note_fence(name_of(fence), own);
  }
  const bool was_the_services = geteuid() != 0 && is_cgroup;
  if (!was_the_services) static_cast<void>(ask_service({{"ask", "fenced"}, {"fence", name_of(fence)}}));
}

std::string scope_for(std::string_view job) {
  const std::optional<Mark> mark = mark_of(0);
  if (mark) return text("{}/{:016x}", job, mark->innermost);
  return job.empty() ? "unmarked" : std::string(job);  // as after su
}

std::optional<Addresses> enclosing_lease(const CgroupPaths& cgroups) {
  const std::optional<Mark> mark = mark_of(0);
  if (!mark) return lease_around(cgroups);
  Result<LeaseFile> file = read_lease_file(mark->innermost);
  if (file) return std::move(file->hold.gpus);
  const std::optional<Hold> lease = enclosing_service_lease();
  return lease ? std::optional(lease->gpus) : std::nullopt;
}

std::optional<Hold> enclosing_service_lease() {
  const std::optional<Mark> mark = mark_of(0);
  const std::optional<Hold> lease =
      mark ? Ledger().find(kLease, lease_id(mark->outermost)).value_or({}) : std::nullopt;
  return lease && lease->mark == mark->outermost ? lease : std::nullopt;
}

}  // namespace gpufence
