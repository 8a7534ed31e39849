// Questions for slurmctld, through Slurm's own commands. Each is a request to the controller, so they are
// asked only where neither the variables nor the ledger have the answer.
#pragma once

#include "grant/grant.h"

namespace gpufence {

// The jobs that the process's owner has running on this node, oldest first.
Result<std::vector<std::string>> ask_slurm_for_jobs(const Process& process);

// Slurm's numbers for the job's GPUs on this node, such as "0,2-3"; empty where it has none.
Result<std::string> ask_slurm_for_gpus(const Process& process, const std::string& job_id);

// The same from the output of `scontrol show job -d`. None where the job is on none of `node_names`.
std::optional<std::string> gpus_in_job_details(std::string_view details,
                                               const std::vector<std::string>& node_names);

}  // namespace gpufence
