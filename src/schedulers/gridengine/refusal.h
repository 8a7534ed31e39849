// Failing one job. A shepherd or a prolog that merely fails would put the host or the queue in an error
// state.
#pragma once

#include "schedulers/gridengine/active_job.h"

namespace gpufence::gridengine {

// Has the shepherd start nothing of the job's, but a program that prints the reason and exits with 125. That
// cannot be done for a session that goes through sshd or xterm.
Result<void> replace_with_refusal(const ActiveJob& job, const Error& reason);

// In place of the shepherd, and in its folder: puts the job in the error state, where qstat -j shows the
// reason. Gives the status to exit with.
Result<int> report_job_error(const Error& reason);

}  // namespace gpufence::gridengine
