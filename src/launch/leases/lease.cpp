#include "launch/leases/lease.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "fence/service_client.h"
#include "launch/leases/keeper.h"
#include "launch/leases/mark.h"
#include "launch/leases/tickets.h"
#include "launch/leases/timer.h"

namespace gpufence {

Result<std::optional<Lease>> Lease::take(const Addresses& gpus, const LeaseRequest& request,
                                         BoardReader& reader) {
  const RecordName name{RecordKind::lease, request.terms.mark};
  Locks locks = TRY(Locks::open());
  // In one order, so that of two launches that want the same GPUs, one gets them.
  for (const std::string& address : std::set(gpus.begin(), gpus.end())) {
    if (!TRY(locks.take(gpu_byte(request.scope, address)))) return std::optional<Lease>();
  }
  // Only with the locks in hand is it certain that no keeper dies unnoticed.
  const std::vector<Record> unkept = TRY(reader.read_unkept_leases());
  for (const Record& other : unkept) {
    if (std::find_first_of(gpus.begin(), gpus.end(), other.gpus.begin(), other.gpus.end()) != gpus.end())
      return std::optional<Lease>();
  }
  if (!TRY(locks.take(lease_byte(name.token)))) return std::optional<Lease>();

  const pid_t keeper = TRY(start_keeper(locks, name));
  Fd record = TRY(write_record({.name = name,
                                .pid = getpid(),
                                .scope = request.scope,
                                .since_ms = epoch_ms(),
                                .gpus = gpus,
                                .keeper = keeper}));
  TRY(start_timer(request.terms.seconds, name.token, request.on_queued));
  TRY(mark_self(name.token));
  return std::optional(Lease(gpus, std::move(locks), std::move(record)));
}

void Lease::note_fence(FenceKind fence) const {
  if (locks_) return static_cast<void>(write_all(record_.get(), text("{}\n", name_of(fence))));
  const bool was_the_services =
      geteuid() != 0 && (fence == FenceKind::cgroup1 || fence == FenceKind::cgroup2);
  if (!was_the_services) static_cast<void>(ask_service({{"ask", "fenced"}, {"fence", name_of(fence)}}));
}

std::string scope_for(std::string_view job) {
  const std::optional<Mark> mark = mark_of(0);
  return mark ? text("{}/{:016x}", job, mark->innermost) : std::string(job);
}

std::optional<Addresses> enclosing_lease() {
  const std::optional<Mark> mark = mark_of(0);
  if (!mark) return std::nullopt;
  Result<Record> record = read_record({RecordKind::lease, mark->innermost});
  if (record) return std::move(record->gpus);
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
