// Ending a run, and telling its owner. The service, `cancel` and a time limit all do it this way.
#pragma once

#include "holds/hold.h"

namespace gpufence {

inline constexpr int64_t kGraceMs = 10'000;  // between SIGTERM and SIGKILL

// How many seconds before a limit of this many the owner is warned.
int64_t seconds_of_warning(int64_t limit_seconds);

// The live processes of these holds, leaders first, without the caller: each leader, those in the hold's
// cgroups, those with its mark, and all that descend from any of them.
//
// A user chooses the mark, and writes every word of a hold that root did not establish. So a mark, and such a
// hold's leader, count only for processes of the hold's own user, and such a hold's cgroups do not count.
Result<std::vector<ProcessId>> processes_of(const std::vector<Hold>& holds);

// Signals each of those once, and returns them. A stopped one is continued, so that it can act. The signal
// has the code SI_QUEUE, by which a detached run's supervisor knows not to pass it on. Never waits.
Result<std::vector<ProcessId>> signal_processes(const std::vector<Hold>& holds, int signal);

// SIGTERM, then SIGKILL after the grace. Returns once none is left, and fails if one outlasts even that.
Result<void> end_processes(const std::vector<Hold>& holds, int64_t grace_ms = kGraceMs);

// Writes "gpufence: MESSAGE" where the run's errors go, which is its terminal or its log. A child does it
// with the owner's rights, and the caller waits at most 50 ms for that. The run may be signalled straight
// after. Root needs CAP_SYS_PTRACE, CAP_SETUID and CAP_SETGID.
void tell_owner(const Hold& hold, std::string_view message);

}  // namespace gpufence
