// A lease's keeper: a detached process that holds its locks until its last process has gone, and that writes
// its record again if that goes missing. The command itself cannot hold the locks, because programs close
// descriptors that they do not know.
#pragma once

#include "launch/leases/locks.h"
#include "launch/leases/records.h"

namespace gpufence {

// The launch's side.
class Keeper {
 public:
  // Starts the keeper and writes the record, for the calling process, which has one thread and is not marked
  // with this lease yet. The keeper is not the caller's child, and has none of its other descriptors.
  static Result<Keeper> start(Locks locks, LeaseFile lease);

  // `cgroup` is empty, unless all that runs in it with no mark is part of the lease.
  void note_fence(std::string_view fence, const Cgroup& cgroup) const;

  struct Notes;

 private:
  Keeper(Locks locks, std::shared_ptr<Notes> notes, Fd record)
      : locks_(std::move(locks)), notes_(std::move(notes)), record_(std::move(record)) {}

  Locks locks_;
  std::shared_ptr<Notes> notes_;
  Fd record_;
};

}  // namespace gpufence
