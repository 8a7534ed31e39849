// Taking GPUs that no scheduler hands out: a machine's, or a part of a job's or of another lease's.
#pragma once

#include <functional>

#include "launch/leases/board.h"
#include "launch/leases/keeper.h"
#include "plan/plan.h"

namespace gpufence {

inline constexpr int kGpusAreBusy = 75;

// What a user may say of a run besides its GPUs.
struct RunTerms {
  std::string name;
  int64_t seconds = 0;  // its time limit, or 0
  uint64_t memory = 0;  // its share of each GPU in bytes, or 0 for the whole
  uint64_t mark = 0;    // from new_lease_token; obtain_gpus chooses one, unless its id has been given out
};

struct LeaseRequest {
  Need need;
  std::string scope;                          // as in LeaseFile
  size_t command_words = 0;                   // as in Ticket
  std::optional<int64_t> wait_ms;             // none: for as long as it takes
  std::function<void(const Error&)> on_wait;  // told the place, unless the wait is short
  std::function<void(const Error&)> on_warning;
  RunTerms terms;
  std::function<void()> on_queued;  // once it has a place; perhaps more than once
  int64_t start_ms = 0;             // of the wait, as monotonic_ms

  int64_t deadline_ms() const { return wait_ms ? start_ms + *wait_ms : INT64_MAX; }
  // For the calling process, from now, with no GPUs yet.
  Hold new_hold() const;
};

// It lasts until the calling process and all of its descendants have gone, whatever becomes of this object.
class Lease {
 public:
  // Marks the calling process, which must have one thread. None where another launch was quicker.
  static Result<std::optional<Lease>> take(const Node& node, const Addresses& gpus,
                                           const LeaseRequest& request, BoardReader& reader);

  // One that the service has granted to the calling process.
  static Lease from_service(Addresses gpus) { return {std::move(gpus), std::nullopt}; }

  const Addresses& gpus() const { return gpus_; }
  // For `status`. `closes_all` says that the fence leaves no GPU open.
  void note_fence(FenceKind fence, bool closes_all) const;

 private:
  Lease(Addresses gpus, std::optional<Keeper> keeper) : gpus_(std::move(gpus)), keeper_(std::move(keeper)) {}

  Addresses gpus_;
  std::optional<Keeper> keeper_;  // none where the service keeps it
  bool is_the_machines_ = true;
};

// The scope in which a process divides what it has: that of its job, if `job` names one, and its lease.
std::string scope_for(std::string_view job);

// The GPUs of the innermost lease that the calling process is under, where its record can be read. One that
// has lost its mark is known by its `cgroups`.
std::optional<Addresses> enclosing_lease(const CgroupPaths& cgroups);

// The service's lease that the calling process is under.
std::optional<Hold> enclosing_service_lease();

}  // namespace gpufence
