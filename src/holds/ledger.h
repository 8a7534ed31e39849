// The ledger: who holds which GPU. One root-written, world-readable JSON file for each hold.
#pragma once

#include <memory>

#include "base/fd.h"
#include "base/store.h"
#include "holds/hold.h"

namespace gpufence {

inline constexpr const char* kRunFolder = "/run/gpufence";
inline constexpr const char* kLastingFolder = "/var/lib/gpufence";

class Ledger {
 public:
  Ledger() : Ledger(kRunFolder) {}
  explicit Ledger(const std::string& folder) : beside_(folder), holds_(folder + "/holds") {}

  // The other files that last until the next boot.
  const Store& beside() const { return beside_; }
  std::string path_of(const std::string& kind, const std::string& id) const;

  // None where there is no record. A damaged one, or one that root did not write, is an error.
  Result<std::optional<Hold>> find(const std::string& kind, const std::string& id) const;

  struct Listing {
    std::vector<Hold> holds;     // oldest first
    std::vector<Error> damaged;  // one bad file costs no other record
  };
  // The holds of one kind, or of all.
  Result<Listing> list(const std::string& kind = "") const;

  // The rest is for root, and but for the lock, for `admit` and `release` alone.

  // Keeps every other writer out until the last copy is gone. Taking it again on the same ledger shares it.
  // Only root can open the file, so no user can stall a job's start.
  using Lock = std::shared_ptr<const Fd>;
  Result<Lock> lock() const;
  // Replaces an earlier record of the same hold.
  Result<void> write(const Hold& hold) const;
  // A record that is not there is no error.
  Result<void> remove(const std::string& kind, const std::string& id) const;

 private:
  Store beside_, holds_;
  mutable std::weak_ptr<const Fd> lock_;
};

// As Ledger::list, for any folder of such records.
Result<Ledger::Listing> read_holds(const Store& store, const std::string& kind);

}  // namespace gpufence
