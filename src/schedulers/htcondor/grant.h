// What HTCondor's starter tells a job, through its variables and its ClassAds.
#pragma once

#include "schedulers/htcondor/classad.h"
#include "schedulers/jobs.h"

namespace gpufence {

// These name the files.
inline constexpr const char* kJobAdVariable = "_CONDOR_JOB_AD";
inline constexpr const char* kMachineAdVariable = "_CONDOR_MACHINE_AD";

// The ad that `variable` names. Fails outside an HTCondor job.
Result<ClassAd> read_condor_ad(const Environment& environment, const char* variable);

// The slot's GPUs, whatever other job encloses this one. Reads the machine ad only where the variables do not
// have the answer.
Result<Grant> condor_grant(const Node& node, const Environment& environment);

// "1317.0", from the job ad; empty where that cannot be read.
std::string condor_job_id(const Environment& environment);

}  // namespace gpufence
