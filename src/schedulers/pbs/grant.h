// What PBS leaves on a node about a job's GPUs.
#pragma once

#include "schedulers/jobs.h"

namespace gpufence {

// Followed by the job's id: the cgroup that our hook makes for a job that has none.
inline constexpr std::string_view kPbsCgroupPrefix = "gpufence.pbs.";

// Such as "1317.server" or "1318[2].server", which is also safe as a file's name.
bool is_pbs_job_id(std::string_view id);

struct PbsCgroup {
  std::string job_id;
  std::string path;
};
// The job's cgroup, the stock hook's or ours, that `path` is or lies in.
std::optional<PbsCgroup> pbs_cgroup_around(std::string_view path);

// The folder that holds the MOM's aux/ and mom_priv/. None where PBS is not configured.
std::optional<std::string> find_pbs_mom_home(const Environment& environment);

// The GPUs that the stock cgroups hook chose for the job. None where it chose none.
Result<std::optional<Grant>> stock_hook_grant(const Node& node, const std::string& mom_home,
                                              const std::string& job_id);

// The GPUs of the ledger's record of the job.
Result<Grant> recorded_pbs_grant(const Node& node, const std::string& job_id,
                                 const std::vector<std::string>& addresses);

}  // namespace gpufence
