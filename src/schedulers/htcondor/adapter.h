// The HTCondor wrapper. It runs as the job's user, for the job and for the sshd of each condor_ssh_to_job.
#pragma once

#include "base/result.h"
#include "process/environment.h"

namespace gpufence {

// The job attributes through which a failure reaches the startd's hold policy.
inline constexpr const char* kFailureAttribute = "ChirpGpufenceFailure";
inline constexpr const char* kFailureTimeAttribute = "ChirpGpufenceFailedAt";

struct CondorJob {
  std::vector<std::string> command;
  Environment environment;  // as the starter set it; the wrapper's own process has none of it

  // The folder with a condor_ssh_to_job session's files, if this is the session's sshd.
  std::optional<std::string> ssh_folder() const;
};

// Tells the user and syslog, and has the job held: it waits up to a minute for the startd to end this
// process. Failing that, it leaves the error file, on which HTCondor logs the reason and tries the job again.
// The failure of an ssh session leaves its job running.
void report_to_condor(const CondorJob& job, const Error& error);

}  // namespace gpufence
