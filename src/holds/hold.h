// A hold: these GPUs belong to this user now, for a job, a lease or a reservation.
#pragma once

#include <sys/types.h>

#include "base/json_fwd.h"
#include "process/cgroups.h"
#include "process/identity.h"

namespace gpufence {

// The kinds that are no scheduler's name.
inline constexpr const char* kLease = "lease";
inline constexpr const char* kReservation = "reservation";
inline constexpr const char* kDrain = "drain";    // root's, of a GPU that nobody is to get
inline constexpr const char* kFenceOnly = "run";  // a fence that the service set for whoever asked

inline constexpr size_t kLongestName = 200;

enum class SaidBy { user, service, scheduler };

struct Hold {
  std::string kind;
  std::string id;  // unique within its kind; letters, digits and ._-[]@ only
  uid_t uid = 0;
  std::string job;                // the scheduler's job id
  std::vector<std::string> gpus;  // as Node::address_of gives them
  SaidBy said_by = SaidBy::user;
  int64_t since = 0;  // seconds since the epoch
  // Empty, or one for each of `gpus`: what NVML said, so that no reader has to ask it again.
  std::vector<std::string> uuids;
  // Empty, or one for each of `gpus`: the scheduler's own number for it.
  std::vector<unsigned> positions;

  Cgroup cgroup;      // the path is empty until the first process has been placed
  std::string fence;  // a fence's name; may be empty
  Cgroup containers;  // the parent of containers that a daemon starts for it; the path is usually empty
  std::vector<uint64_t> cgroup_ids;  // the guard lets whatever runs in these open the GPUs

  // Where these are set, the service ends the hold once this process, those in its cgroups and those with
  // its mark have all gone. Otherwise a scheduler's adapter ends it.
  ProcessId leader;
  uint64_t mark = 0;

  std::string name;      // that its user gave it; for a drain, the reason
  int64_t until = 0;     // when a reservation or a run with a time limit ends; else 0
  uint64_t memory = 0;   // a run's share of each of its GPUs, in bytes; 0 for all
  std::string ended_by;  // once someone or some limit has begun to end it

  std::string record_name() const { return kind + "-" + id; }
  // Only such a hold closes a GPU to others, grants one, or shows as a scheduler's word.
  bool is_established() const { return said_by != SaidBy::user; }
  bool is_schedulers() const { return said_by == SaidBy::scheduler; }
  bool ends_with_its_processes() const { return leader.pid != 0 || !is_established(); }
  bool operator==(const Hold&) const = default;
};

Json encode_hold(const Hold& hold);
Result<Hold> decode_hold(const Json& record);

}  // namespace gpufence
