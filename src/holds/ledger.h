// The ledger: who holds which GPU. One root-written, world-readable JSON file per holder.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace gpufence {

inline constexpr const char* kLedgerFolder = "/run/gpufence/holds";

struct Hold {
  std::string kind;  // "slurm", "pbs", "htcondor" or "run"
  std::string id;    // with `kind`, names the file; letters, digits and ._-[]@ only
  uid_t uid = 0;
  std::string job;                // the scheduler's job id; empty for "run"
  std::vector<std::string> gpus;  // as Node::address_of gives them
  std::string cgroup;             // as /proc/PID/cgroup names it; may be empty
  std::string fence;              // a fence's name; may be empty
  bool from_scheduler = false;    // otherwise the user said so, and nothing may be granted on it
  int64_t since = 0;              // seconds since the epoch
  // Empty, or one for each of `gpus`: what NVML said, so that no reader has to ask it again.
  std::vector<std::string> uuids;
  // Empty, or one for each of `gpus`: the scheduler's own number for it.
  std::vector<unsigned> positions;
};

class Ledger {
 public:
  explicit Ledger(std::string folder = kLedgerFolder) : folder_(std::move(folder)) {}

  std::string path_of(const std::string& kind, const std::string& id) const;

  // None where there is no record. A damaged one, or one that root did not write, is an error.
  Result<std::optional<Hold>> find(const std::string& kind, const std::string& id) const;

  struct Listing {
    std::vector<Hold> holds;     // oldest first
    std::vector<Error> damaged;  // one bad file costs no other record
  };
  // The holds of one kind, or of all.
  Result<Listing> list(const std::string& kind = "") const;

  // Root only. Replaces an earlier record of the same holder.
  Result<void> write(const Hold& hold) const;
  // Root only. A record that is not there is no error.
  Result<void> remove(const std::string& kind, const std::string& id) const;

 private:
  std::string folder_;
};

}  // namespace gpufence
