// A lease's keeper: a detached process that holds its locks until the last marked process has gone.
// The command itself cannot hold them, because programs close descriptors that they do not know.
#pragma once

#include "launch/leases/locks.h"
#include "launch/leases/records.h"

namespace gpufence {

// For the calling process, which has one thread and is not marked with this lease yet. Returns the keeper,
// which is not the caller's child, has none of its other descriptors, and removes the record at the end.
Result<pid_t> start_keeper(const Locks& locks, const RecordName& lease);

}  // namespace gpufence
