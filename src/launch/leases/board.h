// The cooperative leases and the queue of one scope as they stand, from the records that their locks confirm.
#pragma once

#include "launch/leases/locks.h"
#include "launch/leases/records.h"

namespace gpufence {

struct Board {
  std::vector<Hold> leases;           // oldest first
  std::map<uint64_t, pid_t> keepers;  // by mark: whichever process the lease next waits for
  std::vector<const Ticket*> queue;   // in order; valid until the reader reads again
  // Of the GPUs asked about. It includes those whose record is lost, and those that the service has locked.
  std::set<std::string> held;
};

class BoardReader {
 public:
  // With no scope, it reads the records of them all. It changes nothing, unless it `tidies`: it then removes
  // the records of the dead, in any scope, where the caller may.
  static Result<BoardReader> open(std::optional<std::string> scope, bool tidies = false);

  Result<Board> read(const Addresses& gpus);
  // The leases whose keeper was killed while their processes live on. No lock stands for those.
  Result<std::vector<Hold>> read_unkept_leases();

 private:
  BoardReader(Locks locks, std::optional<std::string> scope, bool tidies)
      : locks_(std::move(locks)), scope_(std::move(scope)), tidies_(tidies) {}

  struct Leases {
    std::vector<LeaseFile> kept, unkept;
  };
  Result<Leases> read_leases(const std::vector<uint64_t>& marks, bool with_kept) const;
  Result<void> read_tickets(const std::vector<uint64_t>& marks);
  bool is_in_scope(const std::string& scope) const { return !scope_ || *scope_ == scope; }
  void tidy(const std::string& path, const std::string& origin) const;

  Locks locks_;
  std::optional<std::string> scope_;
  bool tidies_;
  std::map<uint64_t, TicketFile> tickets_;  // a ticket never changes, so each is read once
};

// Whether a waiter is stopped, as by Ctrl-Z.
bool is_suspended(const Ticket& ticket);

// The marks of those leases whose processes have all gone, and whose keeper is about to notice.
Result<std::set<uint64_t>> ending_leases(const Board& board);

// A live process of each cooperative lease that has one, by mark. `su` and `sudo` can take a process's mark
// away, so one with no mark in the lease's cgroup counts too.
Result<std::map<uint64_t, pid_t>> find_processes(const std::vector<Hold>& leases);

}  // namespace gpufence
