// A Torque job's GPUs. The MOM of the job's first node writes them, for all of its nodes, to the GPU file.
#pragma once

#include "plan/grant.h"
#include "schedulers/numbering.h"

namespace gpufence {

// From lines such as "node1-gpu3". `hosts` are the names by which Torque may know this node.
Result<Positions> parse_torque_gpu_file(std::string_view content, const std::vector<std::string>& hosts);
// From what `qstat -f -1` prints of one job.
Result<Positions> parse_torque_job_status(std::string_view status, const std::vector<std::string>& hosts);

// Torque writes no such file for a job without GPUs.
Result<Grant> read_torque_gpu_file(const Node& node, const Job& job, const std::string& path,
                                   const std::vector<std::string>& hosts);

}  // namespace gpufence
