// The leases and the queue of one scope as they stand, from the records that their locks confirm.
#pragma once

#include "launch/leases/locks.h"
#include "launch/leases/records.h"

namespace gpufence {

struct Board {
  std::vector<Record> leases;        // oldest first; `keeper` is whichever process the lease next waits for
  std::vector<const Record*> queue;  // in order; valid until the reader reads again
  std::set<std::string> held;        // of the GPUs asked about; it includes those whose record is lost
};

class BoardReader {
 public:
  static Result<BoardReader> open(std::string scope);

  // Also removes the records of the dead, in any scope, where the caller may.
  Result<Board> read(const Addresses& gpus);
  // The leases whose keeper was killed while their processes live on. No lock stands for those.
  Result<std::vector<Record>> read_unkept_leases();

 private:
  BoardReader(Locks locks, std::string scope) : locks_(std::move(locks)), scope_(std::move(scope)) {}

  struct Leases {
    std::vector<Record> kept, unkept;
  };
  Result<Leases> read_leases(const std::vector<RecordName>& names, bool with_kept);
  Result<void> read_tickets(const std::vector<RecordName>& names);

  Locks locks_;
  std::string scope_;
  std::map<uint64_t, Record> tickets_;  // a ticket never changes, so each is read once
};

// Whether a waiter is stopped, as by Ctrl-Z.
bool is_suspended(const Record& ticket);

// Those of `leases` whose processes have all gone, and whose keeper is about to notice.
Result<std::set<uint64_t>> ending_leases(const std::vector<Record>& leases);

}  // namespace gpufence
